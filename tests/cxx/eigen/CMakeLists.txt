find_package(Eigen3 NO_MODULE QUIET)
if(NOT Eigen3_FOUND)
  add_test(NAME Eigen.IsInstalled COMMAND ${CMAKE_COMMAND} -E echo "no Eigen")
  set_tests_properties(Eigen.IsInstalled PROPERTIES SKIP_REGULAR_EXPRESSION "no Eigen")
  return()
endif()

adfold_test_program(eigen_tests Eigen3::Eigen)

# Most of what these files instantiate is the same. The one that is left out includes its headers
# in another order.
set_target_properties(eigen_tests PROPERTIES UNITY_BUILD ${ADFOLD_TEST_PRECOMPILE})
set_source_files_properties(rest_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The rest of the sweep takes minutes to compile, so it is built only by name.
file(GLOB sources CONFIGURE_DEPENDS wide/*.cpp)
add_executable(eigen_wide EXCLUDE_FROM_ALL sweep.cpp ${sources})
adfold_test_settings(eigen_wide Eigen3::Eigen)
set_target_properties(eigen_wide PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Eigen's templates take several times as long to compile inline.
foreach(target eigen_tests eigen_wide)
  target_compile_definitions(${target} PRIVATE AD_NO_INLINE=)
endforeach()
