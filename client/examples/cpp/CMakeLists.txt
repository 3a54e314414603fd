# A project of its own that links posenc's client: an installed one, or with
# -DPOSENC_GIT_URL=... one that it builds.
cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

if(POSENC_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(posenc GIT_REPOSITORY "${POSENC_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(posenc)
else()
  find_package(posenc 0.1 REQUIRED)
endif()

add_executable(example main.cc)
target_link_libraries(example PRIVATE posenc::client)
