# adfold_component(NAME): the optional libraries adfold_NAME and adfold_NAME_static, from src/NAME,
# with the header NAME.h and the file cmake/adfold-NAME.pc.in. The caller links what they need.
function(adfold_component name)
  set(library adfold_${name})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
  add_library(${library}_objects OBJECT ${sources})
  adfold_object_settings(${library}_objects)

  add_library(${library} SHARED $<TARGET_OBJECTS:${library}_objects>)
  add_library(${library}_static STATIC $<TARGET_OBJECTS:${library}_objects>)
  foreach(suffix "" _static)
    add_library(adfold::${name}${suffix} ALIAS ${library}${suffix})
    set_target_properties(${library}${suffix} PROPERTIES
      OUTPUT_NAME ${library} EXPORT_NAME ${name}${suffix} LINKER_LANGUAGE C)
    target_link_libraries(${library}${suffix} PUBLIC adfold${suffix})
  endforeach()
  set_target_properties(${library} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${adfold_soversion} INSTALL_RPATH $ORIGIN)
  target_link_options(${library} PRIVATE ${adfold_exports})
  if(NOT ADFOLD_INSTALL)
    return()
  endif()

  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${name})
  install(FILES include/adfold/${name}.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/adfold)
  install(TARGETS ${library} ${library}_static EXPORT adfold-${name})
  install(EXPORT adfold-${name} NAMESPACE adfold:: FILE adfold-${name}-targets.cmake
          DESTINATION ${package_folder})
  configure_file(cmake/adfold-${name}.pc.in adfold-${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/adfold-${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
