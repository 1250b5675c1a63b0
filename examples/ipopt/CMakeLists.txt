find_path(ADFOLD_IPOPT_INCLUDE IpStdCInterface.h PATH_SUFFIXES coin coin-or)
find_library(ADFOLD_IPOPT ipopt)
if(NOT ADFOLD_IPOPT_INCLUDE OR NOT ADFOLD_IPOPT)
  message(STATUS "The example of optimal control needs coinor-libipopt-dev")
  return()
endif()

add_executable(optimal_control main.c)
adfold_example_settings(optimal_control)
target_include_directories(optimal_control SYSTEM PRIVATE ${ADFOLD_IPOPT_INCLUDE})
target_link_libraries(optimal_control PRIVATE ${ADFOLD_IPOPT})

# A constraint reads four unknowns, and shares some only with its neighbours.
# At each node, the Hessian is a full 2 by 2 block.
add_test(NAME Example.Ipopt COMMAND optimal_control)
set_tests_properties(Example.Ipopt PROPERTIES PASS_REGULAR_EXPRESSION
  "2000 entries in 2 colours, and the Hessian 1503 in 2\nthe least cost is 0\\.76159,")
