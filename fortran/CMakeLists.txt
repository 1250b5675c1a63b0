# The libraries adfold_fortran and adfold_fortran_mpi, each shared and static, and their modules.
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set(installed_modules ${CMAKE_INSTALL_INCLUDEDIR}/adfold/fortran)

# The Fortran compiler's description of its arrays lies among headers that clang must not see.
execute_process(COMMAND ${CMAKE_Fortran_COMPILER} -print-file-name=include/ISO_Fortran_binding.h
                OUTPUT_VARIABLE binding OUTPUT_STRIP_TRAILING_WHITESPACE)
configure_file(${binding} binding/ISO_Fortran_binding.h COPYONLY)

# adfold_fortran_library(NAME BASE MODULE FILE...): adfold_NAME and adfold_NAME_static, which build on the
# library BASE, and install one module. Each Fortran file is a template for expand.cmake.
function(adfold_fortran_library name base module)
  set(library adfold_${name})
  set(templates ${ARGN})
  set(c_sources ${ARGN})
  list(FILTER templates INCLUDE REGEX "\\.f90$")
  list(FILTER c_sources INCLUDE REGEX "\\.c$")
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/expanded)
  list(TRANSFORM templates REPLACE ".*/" ${folder}/ OUTPUT_VARIABLE expanded)
  list(JOIN templates , listed)
  add_custom_command(OUTPUT ${expanded}
    COMMAND ${CMAKE_COMMAND} -DC_COMPILER=${CMAKE_C_COMPILER} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
            -DTEMPLATES=${listed} -DOUTPUT=${folder} -P ${CMAKE_CURRENT_SOURCE_DIR}/expand.cmake
    DEPENDS ${templates} ${lists} expand.cmake tables.cmake operations.h VERBATIM)

  add_library(${library}_c OBJECT ${c_sources})
  adfold_object_settings(${library}_c)
  target_compile_options(${library}_c PRIVATE
    $<$<CONFIG:Release>:-O2> $<$<C_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap>)
  target_include_directories(${library}_c SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/binding)

  # The shared library compiles the modules, since CMake looks for them only in what a target links.
  # With OpenMP they hold the declared reductions, and their procedures are safe on threads. Those only
  # pass arguments on, so more optimisation would just lengthen the build.
  add_library(${library} SHARED ${expanded} $<TARGET_OBJECTS:${library}_c>)
  set_target_properties(${library} PROPERTIES Fortran_MODULE_DIRECTORY ${modules} Fortran_PREPROCESS OFF)
  target_compile_options(${library} PRIVATE -fopenmp -fno-fast-math $<$<CONFIG:Release,RelWithDebInfo>:-O1>)
  adfold_warnings(${library})
  add_library(${library}_static STATIC $<TARGET_OBJECTS:${library}> $<TARGET_OBJECTS:${library}_c>)
  add_dependencies(${library}_static ${library})
  foreach(suffix "" _static)
    add_library(adfold::${name}${suffix} ALIAS ${library}${suffix})
    set_target_properties(${library}${suffix} PROPERTIES OUTPUT_NAME ${library} EXPORT_NAME ${name}${suffix}
      LINKER_LANGUAGE Fortran LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    list(TRANSFORM base APPEND "${suffix}" OUTPUT_VARIABLE bases)
    target_link_libraries(${library}${suffix} PUBLIC ${bases})
    target_include_directories(${library}${suffix} INTERFACE
      $<BUILD_INTERFACE:${modules}> $<INSTALL_INTERFACE:${installed_modules}>)
  endforeach()
  set_target_properties(${library} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${adfold_soversion} INSTALL_RPATH $ORIGIN)
  target_link_options(${library} PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
  if(NOT ADFOLD_INSTALL)
    return()
  endif()

  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${name})
  string(REPLACE _ - package adfold-${name})
  install(FILES ${modules}/${module}.mod DESTINATION ${installed_modules})
  install(TARGETS ${library} ${library}_static EXPORT ${package})
  install(EXPORT ${package} NAMESPACE adfold:: FILE ${package}-targets.cmake DESTINATION ${package_folder})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# The headers from which tables.cmake reads its lists.
set(lists status.h check.h detail/public.h detail/intrinsics.h detail/special_intrinsics.h)
list(TRANSFORM lists PREPEND ${PROJECT_SOURCE_DIR}/include/adfold/)

file(GLOB sources CONFIGURE_DEPENDS c/*.c modules/*.f90)
adfold_fortran_library(fortran adfold adfold ${sources})

if(TARGET adfold_mpi)
  find_package(MPI 3 QUIET COMPONENTS C Fortran)
  string(REGEX MATCH "^[^;]+" c_library "${MPI_C_LIB_NAMES}")
endif()
# Of two installed MPIs, CMake may find one for each language.
if(NOT TARGET adfold_mpi OR NOT MPI_Fortran_HAVE_F08_MODULE
   OR (MPI_Fortran_LIB_NAMES AND c_library AND NOT c_library IN_LIST MPI_Fortran_LIB_NAMES))
  message(STATUS "adfold is built without its Fortran module for MPI, which needs the mpi_f08 of C's MPI")
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS mpi/*.c mpi/*.f90)
adfold_fortran_library(fortran_mpi "adfold_fortran;adfold_mpi" adfold_mpi ${sources})
target_link_libraries(adfold_fortran_mpi_c PRIVATE MPI::MPI_C)
foreach(library adfold_fortran_mpi adfold_fortran_mpi_static)
  target_link_libraries(${library} PUBLIC $<BUILD_INTERFACE:MPI::MPI_Fortran>)
endforeach()
