include(../support/mpfr.cmake)
adfold_test_program(math_tests adfold_mpfr)

# The inline operations are compiled by users, with their flags.
function(adfold_inline_variant name)
  add_library(${name} OBJECT flags/variant.c)
  target_compile_definitions(${name} PRIVATE VARIANT=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE adfold)
  adfold_warnings(${name})
  target_link_libraries(math_tests PRIVATE ${name})
endfunction()
adfold_inline_variant(variant_o2 -O2)
adfold_inline_variant(variant_o3 -O3)
adfold_inline_variant(variant_fast_math -O2 -ffast-math)

find_program(ADFOLD_NVCC nvcc PATHS /usr/local/cuda/bin)
if(ADFOLD_NVCC)
  add_test(NAME Traits.CompileInDeviceCode
    COMMAND ${ADFOLD_NVCC} --ptx -Werror all-warnings -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/traits.cu -o ${CMAKE_CURRENT_BINARY_DIR}/traits.ptx)
else()
  add_test(NAME Traits.CompileInDeviceCode COMMAND ${CMAKE_COMMAND} -E echo "no nvcc")
  set_tests_properties(Traits.CompileInDeviceCode PROPERTIES SKIP_REGULAR_EXPRESSION "no nvcc")
endif()

set_source_files_properties(special_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
