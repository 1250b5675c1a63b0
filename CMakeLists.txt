cmake_minimum_required(VERSION 3.22)
project(adfold VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Automatic differentiation of parallel, reduction-heavy code")

option(ADFOLD_STRICT "Build with strict warnings as errors" OFF)
option(BUILD_TESTING "Build the tests, the benchmark and the examples" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/warnings.cmake)
include(cmake/library.cmake)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_language(CXX)
  enable_testing()
  add_subdirectory(tests)
endif()
