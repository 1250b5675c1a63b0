# One test of ctest for each file of pytest.
if(NOT TARGET adfold_python)
  adfold_skipped_test(Python.IsLeftOut "no Python for the package")
  return()
endif()

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python OPENBLAS_NUM_THREADS=1
    ADFOLD_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache ADFOLD_EXECUTOR=)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "Python.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${ADFOLD_PYTHON} -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(Python.gpu PROPERTIES FAIL_REGULAR_EXPRESSION "stand-in: leaked"
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stand_in_cuda>)
