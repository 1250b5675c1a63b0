include(CheckLanguage)
check_language(CXX)
find_package(NLopt QUIET)
find_package(Gnuplot QUIET)
if(NOT NLopt_FOUND OR NOT GNUPLOT_FOUND OR NOT CMAKE_CXX_COMPILER)
  message(STATUS "adfold: leaving out the shallow-water example, which needs C++, NLopt and gnuplot")
  return()
endif()
enable_language(CXX)

# The whole program but its team (team.h), which each variant adds.
add_library(shallow_water_program OBJECT coast.cpp main.c pictures.c)
set_target_properties(shallow_water_program PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
adfold_example_settings(shallow_water_program)
target_link_libraries(shallow_water_program PUBLIC NLopt::nlopt)
target_include_directories(shallow_water_program PUBLIC .)
target_compile_definitions(shallow_water_program PRIVATE _POSIX_C_SOURCE=200809L
  GNUPLOT="${GNUPLOT_EXECUTABLE}" PICTURES_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/pictures.gp")

add_executable(shallow_water alone.c)
adfold_example_settings(shallow_water)
target_link_libraries(shallow_water PRIVATE shallow_water_program)

add_test(NAME ShallowWater.LowersTheLargestWave
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test.sh $<TARGET_FILE:shallow_water>)

if(TARGET adfold::mpi)
  add_executable(shallow_water_mpi ranks.c)
  adfold_example_settings(shallow_water_mpi)
  target_link_libraries(shallow_water_mpi PRIVATE shallow_water_program adfold::mpi)
  adfold_mpi_test(ShallowWater.LowersItOnThreeRanks 3 shallow_water_mpi
                  THROUGH ${CMAKE_CURRENT_SOURCE_DIR}/test.sh)
endif()

add_test(NAME ShallowWater.DrawsADesignThatMovesNothing COMMAND shallow_water --size 12 --runs 1)
