function(adfold_example_settings target)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
  target_link_libraries(${target} PUBLIC adfold::adfold OpenMP::OpenMP_C)
  adfold_warnings(${target})
endfunction()

# Each C file is a program, built as a user would build it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  adfold_example_settings(${name})
endforeach()

# Each file of expected/ is what an example must print, worked out on paper.
file(GLOB outputs CONFIGURE_DEPENDS expected/*.txt)
foreach(output ${outputs})
  cmake_path(GET output STEM name)
  add_test(NAME Example.${name}
    COMMAND bash -o pipefail -c [["$0" | diff "$1" -]] $<TARGET_FILE:${name}> ${output})
endforeach()

# At this size the demo's field is the benchmark's small cfl, whose value is in bench/expected.csv.
add_test(NAME Demo.FindsTheLargestWaveSpeed COMMAND demo --size 37 --threads 2)
set_tests_properties(Demo.FindsTheLargestWaveSpeed PROPERTIES
  PASS_REGULAR_EXPRESSION "speed is 4\\.573873012196.*\n3 of the 4107 .*passed: .*kernel, value"
  FAIL_REGULAR_EXPRESSION "demo: ")
add_test(NAME Demo.NamesABadSize COMMAND demo --size 0)
set_tests_properties(Demo.NamesABadSize PROPERTIES
  PASS_REGULAR_EXPRESSION "--size '0' is not a whole number")

# An example with several files, or that needs another library, has a folder of its own.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
