# The outside programs are compiled here too, so that the warnings and the linter see them.
add_library(packaging_outside OBJECT outside/main.c outside/main.cpp outside/dense.c)
set_target_properties(packaging_outside PROPERTIES CXX_STANDARD 17)
target_link_libraries(packaging_outside PRIVATE adfold)
adfold_warnings(packaging_outside)
if(TARGET adfold_mpi)
  target_sources(packaging_outside PRIVATE outside/ranks.c)
  target_link_libraries(packaging_outside PRIVATE adfold_mpi)
endif()

if(NOT ADFOLD_INSTALL)
  return()
endif()

# These are the cheap share of scripts/test-packages. Further arguments are environment variables.
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
function(adfold_package_test check)
  add_test(NAME Package.${check}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package.sh ${check} ${PROJECT_BINARY_DIR})
  set(tools CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR})
  # An install writes its manifest in the build folder, so only one runs at a time.
  set_tests_properties(Package.${check} PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK install
    ENVIRONMENT "${tools};${ARGN}" ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${cmake_folder})
endfunction()
adfold_package_test(ServesFindPackage)
adfold_package_test(ServesPkgConfig LANGUAGES=C)
adfold_package_test(ServesFortran FC=${CMAKE_Fortran_COMPILER})
adfold_package_test(ServesAddSubdirectory QUICK=1 LANGUAGES=C)
adfold_package_test(ServesFetchContent QUICK=1 LANGUAGES=CXX)
adfold_package_test(RunsFromTheTarball QUICK=1)
adfold_package_test(RunsFromTheDeb QUICK=1)
adfold_package_test(DefinesEachSymbolOnce)
adfold_package_test(ConfiguresWithOnlyC)
