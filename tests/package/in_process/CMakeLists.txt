# A project that links an installed posenc's in-process client.
cmake_minimum_required(VERSION 3.25)
project(in_process LANGUAGES CXX)

find_package(posenc 0.1 REQUIRED COMPONENTS in_process)

add_executable(example main.cc)
target_link_libraries(example PRIVATE posenc::in_process)
