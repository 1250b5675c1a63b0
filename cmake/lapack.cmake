# The shared library `adfold_lapack` and the static `adfold_lapack_static`, if the system has LAPACK.
option(ADFOLD_LAPACK "Build the library of dense algebra if LAPACK is installed" ON)

# A function, so that the width of integers is not forced on a parent project's own search.
function(adfold_find_lapack)
  set(BLA_SIZEOF_INTEGER 4)
  find_package(LAPACK QUIET)
  if(LAPACK_FOUND)
    set(adfold_lapack_libraries ${LAPACK_LINKER_FLAGS} ${LAPACK_LIBRARIES} PARENT_SCOPE)
  endif()
endfunction()
if(ADFOLD_LAPACK)
  adfold_find_lapack()
endif()
if(NOT adfold_lapack_libraries)
  message(STATUS "adfold is built without its LAPACK library")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/lapack/*.c)
add_library(adfold_lapack_objects OBJECT ${sources})
adfold_object_settings(adfold_lapack_objects)

add_library(adfold_lapack SHARED $<TARGET_OBJECTS:adfold_lapack_objects>)
add_library(adfold_lapack_static STATIC $<TARGET_OBJECTS:adfold_lapack_objects>)
foreach(suffix "" _static)
  add_library(adfold::lapack${suffix} ALIAS adfold_lapack${suffix})
  set_target_properties(adfold_lapack${suffix} PROPERTIES
    OUTPUT_NAME adfold_lapack EXPORT_NAME lapack${suffix} LINKER_LANGUAGE C)
  target_link_libraries(adfold_lapack${suffix}
    PUBLIC adfold${suffix} PRIVATE ${adfold_lapack_libraries})
endforeach()
set_target_properties(adfold_lapack PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN)
target_link_options(adfold_lapack PRIVATE ${adfold_exports})

if(ADFOLD_INSTALL)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME lapack)
  install(FILES include/adfold/lapack.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/adfold)
  install(TARGETS adfold_lapack adfold_lapack_static EXPORT adfold-lapack)
  install(EXPORT adfold-lapack NAMESPACE adfold:: FILE adfold-lapack-targets.cmake
          DESTINATION ${package_folder})
  adfold_linker_words(pc_private_libraries ${adfold_lapack_libraries})
  configure_file(${CMAKE_CURRENT_LIST_DIR}/adfold-lapack.pc.in adfold-lapack.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/adfold-lapack.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
