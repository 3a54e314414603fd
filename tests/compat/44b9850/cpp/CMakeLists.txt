cmake_minimum_required(VERSION 3.25)
project(compat LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(posenc 0.1 REQUIRED)

add_executable(program main.cc)
target_link_libraries(program PRIVATE posenc::client)
