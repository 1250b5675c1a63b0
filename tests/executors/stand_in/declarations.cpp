// Compiles only if the executor's own declarations agree with the toolkit's headers.
#include <cuda.h>
#include <nvrtc.h>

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
  else if constexpr (std::is_enum_v<Real>)
    return std::is_same_v<Own, int> && sizeof(Real) == sizeof(int);
  else
    return std::is_same_v<Own, Real>;
}

template <typename... Own, typename Result, typename... Real>
constexpr bool Agree(int (*adf_cuda::*)(Own...), Result (*)(Real...)) {
  return Alike<int, Result>() && (Alike<Own, Real>() && ...);
}

#define CHECK(name) static_assert(Agree(&adf_cuda::name, name))
CHECK(cuInit);
CHECK(cuGetErrorString);
CHECK(cuDeviceGet);
CHECK(cuDeviceGetName);
CHECK(cuDeviceGetAttribute);
CHECK(cuDevicePrimaryCtxRetain);
CHECK(cuCtxPushCurrent_v2);
CHECK(cuCtxPopCurrent_v2);
CHECK(cuMemAlloc_v2);
CHECK(cuMemFree_v2);
CHECK(cuMemGetAddressRange_v2);
CHECK(cuMemcpyHtoD_v2);
CHECK(cuMemcpyDtoH_v2);
CHECK(cuMemsetD8_v2);
CHECK(cuModuleLoadData);
CHECK(cuModuleGetFunction);
CHECK(cuLaunchKernel);
CHECK(nvrtcCreateProgram);
CHECK(nvrtcCompileProgram);
CHECK(nvrtcGetProgramLogSize);
CHECK(nvrtcGetProgramLog);
CHECK(nvrtcGetCUBINSize);
CHECK(nvrtcGetCUBIN);
CHECK(nvrtcDestroyProgram);

static_assert(sizeof(CUdeviceptr) == sizeof(void *));
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0);
static_assert(+ADF_CUDA_OUT_OF_MEMORY == +CUDA_ERROR_OUT_OF_MEMORY);
static_assert(+ADF_CUDA_CAPABILITY_MAJOR == +CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(+ADF_CUDA_CAPABILITY_MINOR == +CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

}  // namespace
