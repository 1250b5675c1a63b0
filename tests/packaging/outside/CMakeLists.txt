# A user's project, which knows adfold only as an installed package.
cmake_minimum_required(VERSION 3.16)
project(outside LANGUAGES C)

find_package(adfold 0.1 REQUIRED)

add_executable(shared main.c)
target_link_libraries(shared PRIVATE adfold::adfold)

add_executable(static main.c)
target_link_libraries(static PRIVATE adfold::adfold_static)
