find_package(Python3 3.10 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  add_test(NAME Layers.Hold COMMAND ${CMAKE_COMMAND} -E echo "no Python")
  set_tests_properties(Layers.Hold PROPERTIES SKIP_REGULAR_EXPRESSION "no Python")
  return()
endif()

get_target_property(objects adfold SOURCES)
foreach(component mpi lapack)
  if(TARGET adfold_${component}_objects)
    list(APPEND objects $<TARGET_OBJECTS:adfold_${component}_objects>)
  endif()
endforeach()
add_test(NAME Layers.Hold COMMAND_EXPAND_LISTS
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/layers.py ${PROJECT_SOURCE_DIR} ${objects})
add_test(NAME Layers.EachBreachIsNamed
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py)
set_tests_properties(Layers.Hold Layers.EachBreachIsNamed PROPERTIES
  ENVIRONMENT "NM=${CMAKE_NM};CC=${CMAKE_C_COMPILER}")
