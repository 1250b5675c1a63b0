# The outside program is compiled here too, so that the warnings and the linter see it.
add_library(packaging_outside OBJECT outside/main.c)
target_link_libraries(packaging_outside PRIVATE adfold)
adfold_warnings(packaging_outside)

if(NOT ADFOLD_INSTALL)
  return()
endif()
foreach(check ServesFindPackage ServesPkgConfig ConfiguresWithOnlyC)
  add_test(NAME Package.${check}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package.sh ${check} ${PROJECT_BINARY_DIR})
  set_tests_properties(Package.${check} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE=${CMAKE_COMMAND};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()
