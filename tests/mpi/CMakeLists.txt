# One program, which mpirun starts on 1 to 4 ranks. It stays in this folder, apart from those that
# run by themselves.
if(NOT TARGET adfold::mpi)
  add_test(NAME Mpi.IsLeftOut COMMAND ${CMAKE_COMMAND} -E echo "no MPI")
  set_tests_properties(Mpi.IsLeftOut PROPERTIES SKIP_REGULAR_EXPRESSION "no MPI")
  return()
endif()

function(adfold_mpi_test_program program)
  add_executable(${program} mpi_test.cpp traffic.c)
  set_target_properties(${program} PROPERTIES
    C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${program} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${program} PRIVATE ${ARGN} GTest::gtest)
  adfold_warnings(${program})
endfunction()

adfold_mpi_test_program(mpi_tests bench_ranks_workload)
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

# The same tests on MPICH, where Debian has installed it beside the MPI that was found. Its handles
# have other types, so all that calls MPI is compiled again.
find_package(PkgConfig QUIET)
find_program(ADFOLD_MPICH_LAUNCHER mpiexec.mpich)
if(PkgConfig_FOUND AND ADFOLD_MPICH_LAUNCHER)
  pkg_check_modules(MPICH QUIET IMPORTED_TARGET mpich)
endif()
if(NOT TARGET PkgConfig::MPICH)
  return()
endif()
get_target_property(sources adfold_mpi_objects SOURCES)
add_library(adfold_on_mpich STATIC ${sources} ${PROJECT_SOURCE_DIR}/bench/mpi/burgers.c)
adfold_object_settings(adfold_on_mpich)
target_include_directories(adfold_on_mpich PUBLIC ${PROJECT_SOURCE_DIR}/bench/mpi)
target_link_libraries(adfold_on_mpich PUBLIC adfold bench_workloads PkgConfig::MPICH)
adfold_mpi_test_program(mpich_tests adfold_on_mpich)

# The linter reads these sources once already.
set_target_properties(adfold_on_mpich mpich_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set(MPIEXEC_EXECUTABLE ${ADFOLD_MPICH_LAUNCHER})
set(MPIEXEC_PREFLAGS "")
adfold_mpi_test(Mpi.IsRightOnMpich 2 mpich_tests --gtest_brief=1)
