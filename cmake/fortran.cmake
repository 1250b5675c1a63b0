# Builds fortran/ if there is a gfortran. A subproject leaves it to its parent to enable the language.
option(ADFOLD_FORTRAN "Build the Fortran module if gfortran is installed" ON)
if(ADFOLD_FORTRAN AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  if(NOT CMAKE_CROSSCOMPILING)
    include(CheckLanguage)
    check_language(Fortran)
  endif()
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  else()
    unset(CMAKE_Fortran_COMPILER CACHE) # so that one which is installed later is found
  endif()
endif()

# The module is tested from version 12, in which gfortran's descriptors for C were rewritten.
if(ADFOLD_FORTRAN AND CMAKE_Fortran_COMPILER_ID STREQUAL GNU
   AND CMAKE_Fortran_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  add_subdirectory(fortran)
else()
  message(STATUS "adfold is built without its Fortran module, which needs gfortran 12 or later")
endif()
