# Holds the symbols and layouts. Most of that is done by compiling layout.c.
adfold_test_program(interface_tests)
target_compile_definitions(interface_tests PRIVATE PACKAGE_VERSION="${PROJECT_VERSION}")

set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh)
set(list ${CMAKE_CURRENT_SOURCE_DIR}/adfold.symbols)
add_test(NAME Interface.ExportsTheListedSymbols COMMAND ${symbols} ${list} $<TARGET_FILE:adfold>)
if(TARGET adfold_mpi)
  target_compile_definitions(interface_tests PRIVATE HAS_MPI)
  target_link_libraries(interface_tests PRIVATE adfold_mpi)
  add_test(NAME Interface.ExportsTheListedMpiSymbols
    COMMAND ${symbols} ${CMAKE_CURRENT_SOURCE_DIR}/adfold_mpi.symbols $<TARGET_FILE:adfold_mpi>)
endif()
if(TARGET adfold_lapack)
  add_test(NAME Interface.ExportsTheListedLapackSymbols COMMAND ${symbols}
    ${CMAKE_CURRENT_SOURCE_DIR}/adfold_lapack.symbols $<TARGET_FILE:adfold_lapack>)
endif()

# The MPI list stands in for one whose symbols have gone.
add_test(NAME Interface.NamesASymbolThatWentMissing
  COMMAND ${symbols} ${CMAKE_CURRENT_SOURCE_DIR}/adfold_mpi.symbols $<TARGET_FILE:adfold>)
set_tests_properties(Interface.NamesASymbolThatWentMissing PROPERTIES
  PASS_REGULAR_EXPRESSION "has lost:.*ad_mpi_send.*Hide these.*ad_backward")

add_test(NAME Interface.EachHeaderStandsAlone COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers.sh
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
