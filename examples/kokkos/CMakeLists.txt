include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  return()
endif()
enable_language(CXX)
include(${PROJECT_SOURCE_DIR}/cmake/kokkos.cmake)
if(NOT TARGET adfold_kokkos)
  message(STATUS "The Kokkos example needs libtrilinos-kokkos-dev or ADFOLD_KOKKOS_ROOT")
  return()
endif()

add_executable(kokkos_time_step time_step.cpp)
set_target_properties(kokkos_time_step PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(kokkos_time_step PRIVATE adfold::adfold adfold_kokkos)
adfold_warnings(kokkos_time_step)

# In the deepest cell c = sqrt(9.81 * 10) and dt = 50 / (0.5 + c),
# whose slope is -dt c / (20 (0.5 + c)).
add_test(NAME Example.Kokkos COMMAND kokkos_time_step)
set_tests_properties(Example.Kokkos PROPERTIES PASS_REGULAR_EXPRESSION
  "scalar: dt = 4\\.80559, d dt / d depth\\(500\\) = -0\\.228733\nkernel: dt = 4\\.80559, d dt / d depth\\(500\\) = -0\\.228733")
