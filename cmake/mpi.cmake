# The shared library `adfold_mpi` and the static `adfold_mpi_static`, if the system has MPI.
option(ADFOLD_MPI "Build the MPI library if MPI is installed" ON)
if(ADFOLD_MPI)
  find_package(MPI 3 QUIET COMPONENTS C)
endif()
if(NOT ADFOLD_MPI OR NOT MPI_C_FOUND)
  message(STATUS "adfold is built without its MPI library")
  return()
endif()

adfold_component(mpi)
target_link_libraries(adfold_mpi_objects PRIVATE MPI::MPI_C)
foreach(library adfold_mpi adfold_mpi_static)
  target_link_libraries(${library} PUBLIC $<BUILD_INTERFACE:MPI::MPI_C>)
endforeach()

# Tests run on this machine alone, on more ranks than it may have cores, and as any user. Other MPIs
# ignore these variables.
set(ADFOLD_MPI_TEST_ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated UCX_TLS=self,sm)

# adfold_mpi_test(NAME RANKS PROGRAM [ARGUMENT]... [THROUGH SCRIPT])
function(adfold_mpi_test name ranks program)
  cmake_parse_arguments(PARSE_ARGV 3 test "" THROUGH "")
  add_test(NAME ${name} COMMAND ${test_THROUGH} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
    ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${program}> ${MPIEXEC_POSTFLAGS} ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 PROCESSORS 2 ENVIRONMENT
    "OMP_NUM_THREADS=1;ADFOLD_CACHE=${PROJECT_BINARY_DIR}/cache;${ADFOLD_MPI_TEST_ENVIRONMENT}")
endfunction()
