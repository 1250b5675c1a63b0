# CPack's tarball, and its Debian packages: adfold, and one more for each optional dependency.
add_executable(adfold_demo examples/demo.c)
set_target_properties(adfold_demo PROPERTIES OUTPUT_NAME adfold-demo EXPORT_COMPILE_COMMANDS OFF)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(adfold_demo PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
target_link_libraries(adfold_demo PRIVATE adfold OpenMP::OpenMP_C)
install(TARGETS adfold_demo COMPONENT core)
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT core)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS COMPONENT core
        PATTERN CMakeLists.txt EXCLUDE)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_VENDOR "The adfold project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_FILE_NAME
  adfold-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git" "^${PROJECT_SOURCE_DIR}/build/")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})

set(CPACK_DEBIAN_CORE_PACKAGE_NAME adfold)
set(CPACK_DEBIAN_CORE_DESCRIPTION "The headers, the shared and static libraries, and adfold-demo.")
# The static library links with these.
set(CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS libc6-dev)
if(ADFOLD_SLEEF_LIBRARIES)
  string(APPEND CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS ", libsleef-dev")
endif()
if("omp" IN_LIST OpenMP_C_LIB_NAMES)
  string(APPEND CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS ", libomp-dev")
endif()

set(CPACK_DEBIAN_MPI_PACKAGE_NAME adfold-mpi)
set(CPACK_DEBIAN_MPI_DESCRIPTION "Differentiable MPI: the header and the libraries.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "adfold (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS mpi-default-dev)

set(CPACK_DEBIAN_LAPACK_PACKAGE_NAME adfold-lapack)
set(CPACK_DEBIAN_LAPACK_DESCRIPTION "Differentiable dense algebra: the header and the libraries.")
set(CPACK_DEBIAN_LAPACK_PACKAGE_DEPENDS "adfold (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_LAPACK_PACKAGE_RECOMMENDS liblapack-dev)

set(CPACK_DEBIAN_FORTRAN_PACKAGE_NAME adfold-fortran)
set(CPACK_DEBIAN_FORTRAN_DESCRIPTION "The Fortran module and its libraries.")
set(CPACK_DEBIAN_FORTRAN_PACKAGE_DEPENDS "adfold (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_FORTRAN_PACKAGE_RECOMMENDS gfortran)

set(CPACK_DEBIAN_FORTRAN_MPI_PACKAGE_NAME adfold-fortran-mpi)
set(CPACK_DEBIAN_FORTRAN_MPI_DESCRIPTION "Differentiable MPI for Fortran: the module and its libraries.")
set(CPACK_DEBIAN_FORTRAN_MPI_PACKAGE_DEPENDS
  "adfold-fortran (= ${PROJECT_VERSION}), adfold-mpi (= ${PROJECT_VERSION})")
include(CPack)
