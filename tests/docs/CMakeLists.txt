# One test for each page of the manual, whose programs are built against an installed adfold.
find_package(Python3 3.10 QUIET)
find_package(PkgConfig QUIET)
if(NOT Python3_FOUND OR NOT PKG_CONFIG_FOUND OR NOT ADFOLD_INSTALL)
  add_test(NAME Docs.AreLeftOut COMMAND ${CMAKE_COMMAND} -E echo "no Python, pkg-config or install")
  set_tests_properties(Docs.AreLeftOut PROPERTIES SKIP_REGULAR_EXPRESSION "no Python")
  return()
endif()

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME Docs.InstallTheLibrary COMMAND sh -c [[rm -rf "$2" && "$0" --install "$1" --prefix "$2"]]
                                             ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${prefix})
set_tests_properties(Docs.InstallTheLibrary PROPERTIES FIXTURES_SETUP docs RESOURCE_LOCK install)

# A program that asks for a GPU runs on the stand-in driver.
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
set(libraries ${prefix}/${CMAKE_INSTALL_LIBDIR})
set(environment ${ADFOLD_MPI_TEST_ENVIRONMENT} OMP_NUM_THREADS=3
    CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
    CMAKE_PREFIX_PATH=${prefix} ADFOLD_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache ADFOLD_EXECUTOR=)
if(TARGET adfold_python)
  list(APPEND environment PYTHON=${ADFOLD_PYTHON} PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
set(paths PATH=path_list_prepend:${cmake_folder}
    PKG_CONFIG_PATH=path_list_prepend:${libraries}/pkgconfig
    LD_LIBRARY_PATH=path_list_prepend:${libraries}
    LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stand_in_cuda>)

function(adfold_docs_test name script)
  add_test(NAME Docs.${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(Docs.${name} PROPERTIES FIXTURES_REQUIRED docs SKIP_RETURN_CODE 77
    ENVIRONMENT "${environment}" ENVIRONMENT_MODIFICATION "${paths}")
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md
     ${PROJECT_SOURCE_DIR}/docs/dev/*.md)
foreach(page ${pages})
  cmake_path(GET page STEM name)
  adfold_docs_test(${name} check.py ${page})
endforeach()
adfold_docs_test(ABrokenPageFails check_test.py)
adfold_docs_test(ANameWithoutTextFails reference_test.py)

add_test(NAME Docs.TheReferenceIsCurrent
         COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/document_headers.py --check)
set_tests_properties(Docs.TheReferenceIsCurrent PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
add_test(NAME Docs.TheChartIsCurrent
         COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/chart.py --check)
