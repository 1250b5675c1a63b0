# One program for each folder, which mirrors a source folder.
find_package(GTest REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C CXX)
include(GoogleTest)

set(ADFOLD_TEST_CACHE ${CMAKE_CURRENT_BINARY_DIR}/cache CACHE PATH
    "Where the tests keep compiled kernels, which builds may share")

function(adfold_test_settings name)
  set_target_properties(${name} PROPERTIES
    C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE TEST_CACHE="${ADFOLD_TEST_CACHE}")
  adfold_test_level(${name} level)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-${level}>)
  target_link_libraries(${name} PRIVATE
    adfold GTest::gtest_main OpenMP::OpenMP_C OpenMP::OpenMP_CXX ${ARGN})
  adfold_warnings(${name})
endfunction()

include(support/compiling.cmake)
include(support/sanitized.cmake)

function(adfold_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
  add_executable(${name} ${sources})
  adfold_test_settings(${name} ${ARGN})
  adfold_precompile(${name})
  if(ADFOLD_TEST_SANITIZER)
    adfold_sanitize_program(${name})
  else()
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
