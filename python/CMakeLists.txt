# The Python package's extension module, which holds the whole static library. pip builds it for a
# wheel. The tests and the benchmark build it too, if their scripts have made build/python.
if(NOT SKBUILD)
  find_program(ADFOLD_PYTHON python PATHS ${PROJECT_SOURCE_DIR}/build/python/bin NO_DEFAULT_PATH
               DOC "A Python with nanobind, for which the package is built and tested")
  if(NOT EXISTS "${ADFOLD_PYTHON}" OR ADFOLD_TEST_SANITIZER)
    return()
  endif()
  set(Python_EXECUTABLE ${ADFOLD_PYTHON})
endif()

enable_language(CXX)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)
find_package(OpenMP REQUIRED COMPONENTS CXX)

nanobind_add_module(adfold_python NB_SUPPRESS_WARNINGS
  binding/tapes.cpp binding/kernels.cpp binding/drivers.cpp binding/digest.cpp)
set_target_properties(adfold_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/adfold)
target_link_libraries(adfold_python PRIVATE adfold_static OpenMP::OpenMP_CXX)
# Another copy of the library in the process must not stand in for parts of this one.
target_link_options(adfold_python PRIVATE LINKER:--exclude-libs,ALL)
adfold_warnings(adfold_python)

if(SKBUILD)
  install(TARGETS adfold_python LIBRARY DESTINATION adfold)
  return()
endif()

# nanobind's own sources are not for our linter, and one unit compiles far sooner than a dozen.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0)

# Links to the sources make this folder of the build serve as PYTHONPATH.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} adfold/*.py)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/adfold)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
