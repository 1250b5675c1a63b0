# The target adfold_mpfr, for tests that include support/reference.hpp. Without MPFR it is empty.
include_guard(GLOBAL)
add_library(adfold_mpfr INTERFACE)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MPFR IMPORTED_TARGET GLOBAL mpfr)
if(MPFR_FOUND)
  target_link_libraries(adfold_mpfr INTERFACE PkgConfig::MPFR)
  target_compile_definitions(adfold_mpfr INTERFACE ADFOLD_HAVE_MPFR)
endif()
