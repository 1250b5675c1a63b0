# The shared library `adfold` and the static `adfold_static`, from one set of objects.
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

function(adfold_object_settings target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF
    C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE $<$<BOOL:${ADFOLD_MEMCHECK}>:ADF_MEMCHECK>)
  # A max recomputes its terms to find the ties, so a*b + c must round alike wherever it stands.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno)
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C)
  adfold_warnings(${target})
endfunction()

# Sets up a target that holds part of the library.
function(adfold_objects target)
  add_library(${target} OBJECT ${ARGN})
  adfold_object_settings(${target})
  foreach(library adfold adfold_static)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${target}>)
  endforeach()
endfunction()

add_library(adfold SHARED)
add_library(adfold_static STATIC)
add_library(adfold::adfold ALIAS adfold)
add_library(adfold::adfold_static ALIAS adfold_static)
foreach(library adfold adfold_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME adfold LINKER_LANGUAGE C)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PUBLIC m PRIVATE OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
# Layouts may change with any minor version, and a program built for the old ones must not load.
set(adfold_soversion ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(adfold PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${adfold_soversion})
set(adfold_exports LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
# Threads run the library's destructors when they end, so dlclose must leave it in place.
# The same holds for a plugin that contains the static library.
target_link_options(adfold PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions ${adfold_exports})
target_link_options(adfold_static INTERFACE LINKER:-z,nodelete)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  tape/*.c reducers/*.c src/*.c)
list(FILTER sources EXCLUDE REGEX "^src/(mpi|lapack|executors/cpu/isa)/")
adfold_objects(adfold_core ${sources})
# Clang otherwise assumes that traps are off, and computes both arms of a guard.
target_compile_options(adfold_core PRIVATE
  "$<$<C_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap;-Wno-pass-failed>")
# gcc clears and copies a struct with a string instruction, whose start takes as long as all the rest
# of making a kernel's node.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(front_end ${sources})
  list(FILTER front_end INCLUDE REGEX "^src/(kernel|arrays|runtime|trace|executors/cpu)/")
  set_property(SOURCE ${front_end} APPEND PROPERTY
    COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo>:-mstringop-strategy=libcall>)
endif()

# Generated code holds the text of these files, each of which becomes the bytes in NAME_text.inc.
foreach(file include/adfold/detail/strong.h include/adfold/detail/helpers.h
             src/math/functions/elementary.inc src/math/functions/normal.inc
             src/math/functions/gamma.inc src/math/functions/incomplete.inc
             src/math/functions/bessel.inc
             src/executors/cpu/vectors.h src/executors/jit/call.h src/executors/jit/prelude.h
             src/executors/jit/record_moves.h
             src/executors/cuda/library.inc src/executors/cuda/orders.h
             src/executors/cuda/utilities.inc src/executors/cuda/contraction.inc
             src/plan/totals.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text HEX)
  string(REGEX REPLACE "(..)" "0x\\1," text "${text}")
  get_filename_component(name ${file} NAME_WE)
  file(CONFIGURE OUTPUT generated/${name}_text.inc CONTENT "${text}\n")
endforeach()
target_include_directories(adfold_core PRIVATE ${PROJECT_BINARY_DIR}/generated)

include(${CMAKE_CURRENT_LIST_DIR}/vector.cmake)

# Compiled kernels call sin and cos apart, and sincos may round differently.
set_property(SOURCE src/math/functions/functions.c APPEND PROPERTY COMPILE_OPTIONS
  -fno-builtin-sin -fno-builtin-cos)

# Packing a statement's two operands into a vector takes longer than storing each.
set_property(SOURCE src/math/arithmetic.c src/math/second/common.c tape/record.c tape/segment.c
  APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
