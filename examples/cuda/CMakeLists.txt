find_package(CUDAToolkit QUIET)
if(NOT TARGET CUDA::cudart_static)
  message(STATUS "The CUDA example needs the CUDA toolkit")
  return()
endif()

add_executable(cuda_heat heat.c)
adfold_example_settings(cuda_heat)
target_link_libraries(cuda_heat PRIVATE CUDA::cudart_static)

add_test(NAME Example.Gpu COMMAND cuda_heat)
set_tests_properties(Example.Gpu PROPERTIES
  PASS_REGULAR_EXPRESSION "agree" FAIL_REGULAR_EXPRESSION "disagree" SKIP_REGULAR_EXPRESSION "no GPU")
