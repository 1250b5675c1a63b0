adfold_test_program(executors_tests bench_workloads)

add_executable(executors_user user/main.c)
target_link_libraries(executors_user PRIVATE adfold ${CMAKE_DL_LIBS})
target_compile_definitions(executors_user PRIVATE _GNU_SOURCE)
adfold_warnings(executors_user)

# NVIDIA's two libraries, as stand-ins that run kernels on the host.
set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
function(adfold_stand_in name library version)
  add_library(stand_in_${name} SHARED stand_in/${library}.c)
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${library} SUFFIX .so.${version} LIBRARY_OUTPUT_DIRECTORY ${stand_in})
  target_compile_definitions(stand_in_${name} PRIVATE _GNU_SOURCE STAND_IN_MAJOR=${version})
  target_link_libraries(stand_in_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  adfold_warnings(stand_in_${name})
  target_compile_options(stand_in_${name} PRIVATE -Wno-missing-prototypes)
  add_dependencies(executors_tests stand_in_${name})
endfunction()
adfold_stand_in(cuda cuda 1)
adfold_stand_in(nvrtc nvrtc 13)
adfold_stand_in(old_nvrtc nvrtc 12)

# A change to what the stand-in adds to a kernel starts a new cache.
set(version "")
foreach(file module.h nvrtc.c prelude.inc ending.inc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS stand_in/${file})
  file(READ stand_in/${file} text)
  string(MD5 version "${version}${text}")
endforeach()
file(MAKE_DIRECTORY ${ADFOLD_TEST_CACHE}-stand-in/${version})
foreach(target stand_in_nvrtc stand_in_old_nvrtc)
  target_compile_definitions(${target} PRIVATE
    STAND_IN_CC="${CMAKE_C_COMPILER}" STAND_IN_CACHE="${ADFOLD_TEST_CACHE}-stand-in/${version}"
    STAND_IN_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/stand_in")
endforeach()

add_dependencies(executors_tests executors_user)
target_compile_definitions(executors_tests PRIVATE
  USER_PROGRAM="$<TARGET_FILE:executors_user>" STAND_IN_FOLDER="${stand_in}"
  C_COMPILER="${CMAKE_C_COMPILER}")

add_test(NAME Plain.IsRightWithTheBaselineInstructions
         COMMAND executors_tests --gtest_filter=Host/Plain.*/simd --gtest_brief=1)
set_tests_properties(Plain.IsRightWithTheBaselineInstructions PROPERTIES
  ENVIRONMENT ADFOLD_ISA=baseline FAIL_REGULAR_EXPRESSION " 0 tests from")

# Runs those of a program's tests that match, none of which may then be skipped, on the stand-ins.
# Further arguments are variables for its environment.
function(adfold_test_on_stand_in name program filter)
  set(folder $<TARGET_FILE_DIR:stand_in_cuda>)
  add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "LD_LIBRARY_PATH=${folder};ADFOLD_CACHE=${folder}/cache;${ARGN}"
    FAIL_REGULAR_EXPRESSION "SKIPPED; 0 tests from;stand-in: leaked")
endfunction()

function(adfold_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo ${reason})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION ${reason})
endfunction()

adfold_test_on_stand_in(StandIn.RunsTheExecutorsTests executors_tests *Gpu*-*Huge*)
adfold_test_on_stand_in(StandIn.PassesManyNumbersToAnOldGpu executors_tests Gpu.*ThousandNumbers
                        STAND_IN_SM=60)
adfold_test_on_stand_in(StandIn.RunsTheKernelTestsLarge kernel_tests *Gpu*)
adfold_test_on_stand_in(StandIn.RunsRandomProgramsLarge random_tests *Gpu*)
adfold_test_on_stand_in(StandIn.RunsCheckpointsLarge checkpoint_tests *Gpu*)
adfold_test_on_stand_in(StandIn.RunsSolversLarge solvers_tests *Gpu*)
adfold_test_on_stand_in(StandIn.TakesSecondDerivativesLarge second_tests *Gpu*)
adfold_test_on_stand_in(StandIn.TracesAndDetachesLarge debugging_tests *Indices*Gpu:*Detached*Gpu)
adfold_sanitize_tests(asan executors_tests StandIn.RunsTheExecutorsTests)
adfold_sanitize_tests(asan kernel_tests StandIn.RunsTheKernelTestsLarge)

# The suites that are otherwise kept from executors that compile, less the tests of most kernels.
adfold_test_on_stand_in(StandIn.RunsMoreKernelTestsLarge kernel_tests
  "Owners.*Gpu:Reads.*Gpu:Stores.*Gpu:Ragged.*Gpu:Recurrences.*Gpu:Arrays.*Gpu:Memory.AFold*Gpu-*Every*:*Sparse*:*Duplicates*"
  ADFOLD_TEST_EVERYWHERE=1)

find_library(ADFOLD_NVRTC nvrtc PATHS /usr/local/cuda/lib64)
if(ADFOLD_NVRTC)
  adfold_test_on_stand_in(Nvrtc.CompilesWhatIsEmitted executors_tests *Gpu*-*Large*:*Thousand*:*Huge*:GpuProcess.*
                          STAND_IN_ALSO=${ADFOLD_NVRTC})
else()
  adfold_skipped_test(Nvrtc.CompilesWhatIsEmitted "no NVRTC")
endif()

find_path(ADFOLD_CUDA_INCLUDE nvrtc.h PATHS /usr/local/cuda/include)
if(ADFOLD_CUDA_INCLUDE)
  add_test(NAME Cuda.IsDeclaredAsInTheToolkit
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only -I${ADFOLD_CUDA_INCLUDE}
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
            ${CMAKE_CURRENT_SOURCE_DIR}/stand_in/declarations.cpp)
else()
  adfold_skipped_test(Cuda.IsDeclaredAsInTheToolkit "no CUDA headers")
endif()
