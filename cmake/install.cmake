# Installs the headers, both libraries, a CMake package and adfold.pc. The tree can be moved.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)

# The static library needs the OpenMP runtime that it was compiled for, whatever compiler or
# language links it. So the packages name that runtime, and do not search for one.
set(runtime pthread)
foreach(name ${OpenMP_C_LIB_NAMES})
  if(name MATCHES "^(gomp|pthread)$")
    list(APPEND runtime ${name})
  else()
    list(APPEND runtime ${OpenMP_${name}_LIBRARY})
  endif()
endforeach()
list(REMOVE_DUPLICATES runtime)
get_target_property(links adfold_static INTERFACE_LINK_LIBRARIES)
list(FILTER links EXCLUDE REGEX "OpenMP::|Threads::")
set_target_properties(adfold_static PROPERTIES INTERFACE_LINK_LIBRARIES "${links};${runtime}")

install(DIRECTORY include/adfold TYPE INCLUDE PATTERN mpi.h EXCLUDE PATTERN lapack.h EXCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS adfold adfold_static EXPORT adfold)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/adfold)
install(EXPORT adfold NAMESPACE adfold:: FILE adfold-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(adfold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/adfold-config.cmake ${PROJECT_BINARY_DIR}/adfold-config-version.cmake
        DESTINATION ${package_folder})

# Turns libraries' paths, names and flags into the words of a pkg-config file.
function(adfold_linker_words result)
  set(words)
  foreach(library ${ARGN})
    if(library MATCHES "^-")
      string(APPEND words " ${library}")
    elseif(library MATCHES "^(.*)/lib([^/.]+)\\.[^/]+$")
      string(APPEND words " -L${CMAKE_MATCH_1} -l${CMAKE_MATCH_2}")
    else()
      string(APPEND words " -l${library}")
    endif()
  endforeach()
  set(${result} "${words}" PARENT_SCOPE)
endfunction()

adfold_linker_words(pc_private_libraries ${ADFOLD_SLEEF_LIBRARIES} ${runtime} ${CMAKE_DL_LIBS})
file(RELATIVE_PATH pc_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/adfold.pc.in adfold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/adfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
