// Compiles only if the executor's own declarations agree with the toolkit's headers.
#include <cuda.h>
#include <nvrtc.h>

#include <cstddef>
#include <type_traits>

#include "executors/cuda/driver.h"

namespace {

// The executor spells a handle or a device address as void *, and an enumeration as int.
template <typename Own, typename Real>
constexpr bool Alike() {
  if constexpr (std::is_same_v<Own, void *>)
    return std::is_pointer_v<Real> || std::is_same_v<Real, CUdeviceptr>;
  else if constexpr (std::is_same_v<Own, const void *>)
    return std::is_same_v<Real, Own> || std::is_same_v<Real, CUdeviceptr>;
  else if constexpr (std::is_same_v<Own, void **> && std::is_pointer_v<Real>)
    return Alike<void *, std::remove_pointer_t<Real>>();
  else if constexpr (std::is_same_v<Own, const adf_cuda_pool_properties *>)
    return std::is_same_v<Real, const CUmemPoolProps *>;
  else if constexpr (std::is_same_v<Own, int *> && std::is_pointer_v<Real>)
    return Alike<int, std::remove_pointer_t<Real>>();
  else if constexpr (std::is_enum_v<Real>)
    return std::is_same_v<Own, int> && sizeof(Real) == sizeof(int);
  else
    return std::is_same_v<Own, Real>;
}

template <typename Table, typename... Own, typename Result, typename... Real>
constexpr bool Agree(int (*Table::*)(Own...), Result (*)(Real...)) {
  return Alike<int, Result>() && (Alike<Own, Real>() && ...);
}

#define CHECK(name, ...) static_assert(Agree(&adf_cuda_functions::name, name));
ADF_CUDA_DRIVER(CHECK)
#define CHECK_COMPILER(name, ...) static_assert(Agree(&adf_nvrtc_functions::name, name));
ADF_CUDA_COMPILER(CHECK_COMPILER)

#define CHECK_CONSTANT(prefix, name, number) static_assert(+prefix##name == (number));
ADF_CUDA_CONSTANTS(CHECK_CONSTANT)

static_assert(sizeof(CUdeviceptr) == sizeof(void *));
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0);
static_assert(sizeof(adf_cuda_pool_properties) == sizeof(CUmemPoolProps));
static_assert(offsetof(adf_cuda_pool_properties, device) == offsetof(CUmemPoolProps, location.id));

}  // namespace
