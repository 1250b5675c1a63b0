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
add_executable(kokkos_ocean ocean/gradient.cpp)
add_executable(kokkos_ocean_plain ocean/plain.cpp)
foreach(example kokkos_time_step kokkos_ocean kokkos_ocean_plain)
  set_target_properties(${example} PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_link_libraries(${example} PRIVATE adfold::adfold adfold_kokkos)
  adfold_warnings(${example})
endforeach()

# The model on double gives these numbers, by a central difference.
foreach(example kokkos_ocean kokkos_ocean_plain)
  add_test(NAME Example.Kokkos.${example} COMMAND ${example})
  set_tests_properties(Example.Kokkos.${example} PROPERTIES
    PASS_REGULAR_EXPRESSION "is 0\\.381517 m, with slope 0\\.023730 "
    FAIL_REGULAR_EXPRESSION "not traced")
endforeach()

# In the deepest cell c = sqrt(9.81 * 10) and dt = 50 / (0.5 + c),
# whose slope is -dt c / (20 (0.5 + c)).
add_test(NAME Example.Kokkos COMMAND kokkos_time_step)
set_tests_properties(Example.Kokkos PROPERTIES PASS_REGULAR_EXPRESSION
  "scalar: dt = 4\\.80559, d dt / d depth\\(500\\) = -0\\.228733\nkernel: dt = 4\\.80559, d dt / d depth\\(500\\) = -0\\.228733")
