# Defines adfold::adfold, which is shared, and adfold::adfold_static.
include("${CMAKE_CURRENT_LIST_DIR}/adfold-targets.cmake")

if("fortran_mpi" IN_LIST adfold_FIND_COMPONENTS)
  list(APPEND adfold_FIND_COMPONENTS mpi fortran)
endif()

# The component `mpi` adds adfold::mpi and adfold::mpi_static, which bring the system's MPI.
if("mpi" IN_LIST adfold_FIND_COMPONENTS)
  get_property(adfold_mpi_language GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER adfold_mpi_language INCLUDE REGEX "^(C|CXX|Fortran)$")
  list(GET adfold_mpi_language 0 adfold_mpi_language)
  find_package(MPI QUIET COMPONENTS ${adfold_mpi_language})
  set(adfold_mpi_FOUND FALSE)
  if(MPI_${adfold_mpi_language}_FOUND AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/adfold-mpi-targets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/adfold-mpi-targets.cmake")
    set_property(TARGET adfold::mpi adfold::mpi_static APPEND PROPERTY
      INTERFACE_LINK_LIBRARIES MPI::MPI_${adfold_mpi_language})
    set(adfold_mpi_FOUND TRUE)
  elseif(adfold_FIND_REQUIRED_mpi)
    set(adfold_FOUND FALSE)
    set(adfold_NOT_FOUND_MESSAGE "MPI was not found, or adfold was built without it")
  endif()
  unset(adfold_mpi_language)
endif()

# The components `lapack` and `fortran` add adfold::lapack, adfold::fortran and their static twins.
foreach(adfold_component lapack fortran)
  if(NOT adfold_component IN_LIST adfold_FIND_COMPONENTS)
    continue()
  endif()
  set(adfold_${adfold_component}_FOUND FALSE)
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/adfold-${adfold_component}-targets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/adfold-${adfold_component}-targets.cmake")
    set(adfold_${adfold_component}_FOUND TRUE)
  elseif(adfold_FIND_REQUIRED_${adfold_component})
    set(adfold_FOUND FALSE)
    set(adfold_NOT_FOUND_MESSAGE "adfold was built or installed without its component ${adfold_component}")
  endif()
endforeach()

# The component `fortran_mpi` adds adfold::fortran_mpi and adfold::fortran_mpi_static, with adfold_mpi.
if("fortran_mpi" IN_LIST adfold_FIND_COMPONENTS)
  find_package(MPI QUIET COMPONENTS Fortran)
  set(adfold_fortran_mpi_FOUND FALSE)
  if(adfold_mpi_FOUND AND MPI_Fortran_FOUND
     AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/adfold-fortran-mpi-targets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/adfold-fortran-mpi-targets.cmake")
    set_property(TARGET adfold::fortran_mpi adfold::fortran_mpi_static APPEND PROPERTY
      INTERFACE_LINK_LIBRARIES MPI::MPI_Fortran)
    set(adfold_fortran_mpi_FOUND TRUE)
  elseif(adfold_FIND_REQUIRED_fortran_mpi)
    set(adfold_FOUND FALSE)
    set(adfold_NOT_FOUND_MESSAGE "MPI for Fortran was not found, or adfold was built without it")
  endif()
endif()
