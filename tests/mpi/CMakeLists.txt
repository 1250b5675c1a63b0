# One program, which mpirun starts on 1 to 4 ranks. It stays in this folder, apart from those that
# run by themselves.
if(NOT TARGET adfold::mpi)
  add_test(NAME Mpi.IsLeftOut COMMAND ${CMAKE_COMMAND} -E echo "no MPI")
  set_tests_properties(Mpi.IsLeftOut PROPERTIES SKIP_REGULAR_EXPRESSION "no MPI")
  return()
endif()

add_executable(mpi_tests mpi_test.cpp traffic.c)
set_target_properties(mpi_tests PROPERTIES
  C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_include_directories(mpi_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(mpi_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(mpi_tests PRIVATE bench_ranks_workload GTest::gtest)
adfold_warnings(mpi_tests)

foreach(ranks 1 2 3 4)
  adfold_mpi_test(Mpi.IsRightOn${ranks} ${ranks} mpi_tests --gtest_brief=1)
endforeach()

# Arrays on a device. Under mpirun a real driver is loaded before the stand-in, so a machine that
# has one uses it.
adfold_mpi_test(Mpi.MovesArraysOnADevice 2 mpi_tests --gtest_brief=1 --gtest_filter=Regions.*)
set_property(TEST Mpi.MovesArraysOnADevice APPEND PROPERTY ENVIRONMENT ADFOLD_EXECUTOR=cuda)
find_library(ADFOLD_CUDA_DRIVER libcuda.so.1)
if(NOT ADFOLD_CUDA_DRIVER)
  set(stand_in $<TARGET_FILE_DIR:stand_in_cuda>)
  set_property(TEST Mpi.MovesArraysOnADevice APPEND PROPERTY ENVIRONMENT
    LD_LIBRARY_PATH=${stand_in} ADFOLD_CACHE=${stand_in}/cache)
elseif(NOT ADFOLD_NVRTC)
  set_property(TEST Mpi.MovesArraysOnADevice PROPERTY DISABLED ON)
endif()
add_dependencies(mpi_tests stand_in_cuda stand_in_nvrtc)
adfold_sanitize_tests(asan mpi_tests Mpi.IsRightOn3 Mpi.MovesArraysOnADevice)

# The two static libraries share one space of private names.
add_executable(mpi_static_user ${PROJECT_SOURCE_DIR}/examples/mpi/main.c)
target_link_libraries(mpi_static_user PRIVATE adfold::mpi_static)
adfold_mpi_test(Mpi.LinksStatically 2 mpi_static_user)
