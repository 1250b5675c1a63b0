file(GLOB forms CONFIGURE_DEPENDS forms/*.c)
add_library(stress_forms OBJECT ${forms})
set_target_properties(stress_forms PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
target_include_directories(stress_forms PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(stress_forms PRIVATE -O1)
adfold_warnings(stress_forms)

# A program links the static library, so that the linker can redirect its allocations.
function(adfold_wrap_allocations program)
  foreach(name malloc calloc realloc reallocarray aligned_alloc posix_memalign free adf_take adf_grow)
    target_link_options(${program} PRIVATE LINKER:--wrap=${name})
  endforeach()
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endfunction()

adfold_test_program(stress_tests stress_forms)
get_target_property(libraries stress_tests LINK_LIBRARIES)
list(TRANSFORM libraries REPLACE "^adfold$" adfold_static)
set_target_properties(stress_tests PROPERTIES LINK_LIBRARIES "${libraries}")
adfold_wrap_allocations(stress_tests)
target_include_directories(stress_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(stress_tests PRIVATE BUILD_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

# CUDA does not survive a fork, so the tests that fork need a process that has not started it.
adfold_test_on_stand_in(StandIn.BearsStressLarge stress_tests *Gpu-*Forks*:Generated.*
                        ADFOLD_TEST_STARVE_NVRTC=1)
adfold_test_on_stand_in(StandIn.GeneratesTheSameCodeLarge stress_tests Generated.*Gpu
                        ADFOLD_TEST_STARVE_NVRTC=1)
add_dependencies(stress_tests stand_in_cuda stand_in_nvrtc)

# A locale with a decimal comma. It defines nothing else, which localedef counts as a failure, so
# the tests themselves check that it works.
execute_process(
  COMMAND localedef --force --quiet -f ./characters -i ./comma ${CMAKE_CURRENT_BINARY_DIR}/comma
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/locale)

add_executable(stress_host loading/host.c)
target_link_libraries(stress_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
adfold_warnings(stress_host)
foreach(library adfold adfold_static)
  add_library(stress_${library}_plugin MODULE loading/plugin.c)
  target_link_libraries(stress_${library}_plugin PRIVATE stress_forms ${library})
  adfold_warnings(stress_${library}_plugin)
  add_test(NAME Loading.WorksLateAndAgainLarge/${library}
           COMMAND stress_host $<TARGET_FILE:stress_${library}_plugin>)
endforeach()

# A library with a private static copy of adfold, and a program that uses the shared one.
add_library(stress_private_copy SHARED loading/private_copy.c)
target_link_libraries(stress_private_copy PRIVATE adfold_static)
target_link_options(stress_private_copy PRIVATE LINKER:--exclude-libs,ALL)
add_executable(stress_two_copies loading/two_copies.c)
target_link_libraries(stress_two_copies PRIVATE stress_private_copy adfold)
adfold_warnings(stress_private_copy)
adfold_warnings(stress_two_copies)
add_test(NAME Loading.NamesAValueOfASecondCopy COMMAND stress_two_copies)
set_tests_properties(Loading.NamesAValueOfASecondCopy PROPERTIES
  PASS_REGULAR_EXPRESSION "^15 AD_ERROR_FOREIGN: .*second copy of adfold")

if(TARGET adfold::mpi_static)
  add_executable(stress_ranks ranks/main.c allocations.c)
  target_include_directories(stress_ranks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(stress_ranks PRIVATE adfold::mpi_static)
  adfold_wrap_allocations(stress_ranks)
  adfold_warnings(stress_ranks)
  adfold_mpi_test(Mpi.BearsAShortageAtEveryAllocationLarge 2 stress_ranks)
endif()
