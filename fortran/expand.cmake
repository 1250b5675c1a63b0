# Expands templates into Fortran. usage:
#   cmake -DC_COMPILER=cc -DINCLUDE=include -DTEMPLATES=a.f90,b.f90 -DOUTPUT=folder -P expand.cmake
#
# Fortran has no generic code, so a template is Fortran in which the lines between
#   !@ each KIND1 TYPE1 in plain_types
#   !@ end
# are repeated for each row of that table of tables.cmake, with its columns in place of the capitals.
# Such blocks nest.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/tables.cmake)

function(repeat body words table result)
  if(NOT ${table})
    message(FATAL_ERROR "tables.cmake has no rows for ${table}")
  endif()
  string(REPLACE " " ";" words "${words}")
  set(copies "")
  foreach(row IN LISTS ${table})
    string(REPLACE "|" ";" columns "${row}")
    set(copy "${body}")
    foreach(word IN LISTS words)
      list(POP_FRONT columns column)
      string(REPLACE ${word} "${column}" copy "${copy}")
    endforeach()
    string(APPEND copies "${copy}")
  endforeach()
  set(${result} "${copies}" PARENT_SCOPE)
endfunction()

# The first end belongs to the last beginning before it, so inner blocks go first.
function(expand text result)
  string(REGEX REPLACE "\n *!@" "\n!@" text "${text}")
  set(ending "!@ end\n")
  string(LENGTH ${ending} ending_length)
  string(FIND "${text}" ${ending} end)
  while(end GREATER -1)
    string(SUBSTRING "${text}" 0 ${end} head)
    math(EXPR end "${end} + ${ending_length}")
    string(SUBSTRING "${text}" ${end} -1 after)
    string(FIND "${head}" "!@ each " begin REVERSE)
    string(SUBSTRING "${head}" 0 ${begin} before)
    string(SUBSTRING "${head}" ${begin} -1 block)
    string(REGEX MATCH "^!@ each ([A-Z0-9_ ]+) in ([a-z0-9_]+)\n" opening "${block}")
    string(LENGTH "${opening}" opening_length)
    string(SUBSTRING "${block}" ${opening_length} -1 body)
    repeat("${body}" "${CMAKE_MATCH_1}" ${CMAKE_MATCH_2} copies)
    set(text "${before}${copies}${after}")
    string(FIND "${text}" ${ending} end)
  endwhile()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# A file that has not changed is left alone, so that it is not compiled again.
string(REPLACE "," ";" templates ${TEMPLATES})
foreach(template ${templates})
  file(READ ${template} text)
  expand("${text}" text)
  cmake_path(GET template FILENAME name)
  file(CONFIGURE OUTPUT ${OUTPUT}/${name} CONTENT "${text}" @ONLY)
endforeach()
