# The target adfold_kokkos, for the tests and the example of <adfold/kokkos.hpp>, if there is a
# Kokkos. The library itself needs none.
include_guard(GLOBAL)
set(ADFOLD_KOKKOS_ROOT "" CACHE PATH "An installed Kokkos to test with, in place of Debian's")

if(ADFOLD_KOKKOS_ROOT)
  unset(Kokkos_DIR CACHE)
  find_package(Kokkos REQUIRED CONFIG PATHS ${ADFOLD_KOKKOS_ROOT} NO_DEFAULT_PATH)
  add_library(adfold_kokkos INTERFACE)
  target_link_libraries(adfold_kokkos INTERFACE Kokkos::kokkos)
  return()
endif()

# Debian's CMake package names a folder that it does not install.
find_path(ADFOLD_TRILINOS_INCLUDE Kokkos_Core.hpp PATH_SUFFIXES trilinos)
find_library(ADFOLD_TRILINOS_KOKKOS trilinos_kokkoscore)
if(ADFOLD_TRILINOS_INCLUDE AND ADFOLD_TRILINOS_KOKKOS)
  add_library(adfold_kokkos INTERFACE)
  target_include_directories(adfold_kokkos SYSTEM INTERFACE ${ADFOLD_TRILINOS_INCLUDE})
  target_link_libraries(adfold_kokkos INTERFACE ${ADFOLD_TRILINOS_KOKKOS})
endif()
