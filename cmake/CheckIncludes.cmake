# Fails if an include runs against the order of docs/internals/architecture.md.
#
#   cmake -D ROOT=DIRECTORY -P CheckIncludes.cmake

cmake_minimum_required(VERSION 3.25)

# part(FOLDER [USED...]) lets FOLDER include from itself, from the USED parts, and
# from whatever those may include.
macro(part folder)
  set(allowed_${folder} ${folder})
  foreach(used IN ITEMS ${ARGN})
    list(APPEND allowed_${folder} ${allowed_${used}})
  endforeach()
  list(PREPEND parts ${folder})
endmacro()

part(core/base)
part(core/tensor core/base)
part(core/formats core/tensor)
part(core/numerics core/tensor)
part(core/store core/formats core/numerics)
part(core/encodings core/store)
part(core/models core/encodings)
part(core/inspect core/models)
part(core/engine core/inspect)
part(wire core/tensor)
part(server core/engine wire)
part(client/cpp wire)
part(client/cpp/in_process client/cpp core/engine)
part(client/models core/models)
part(client/cli client/cpp/in_process client/models)
part(client/python/native core/engine client/models wire)
list(JOIN parts "|" any_part)

file(GLOB_RECURSE sources RELATIVE "${ROOT}" "${ROOT}/core/*" "${ROOT}/server/*"
     "${ROOT}/proto/wire/*" "${ROOT}/client/cpp/*" "${ROOT}/client/cli/*"
     "${ROOT}/client/models/*"
     "${ROOT}/client/python/native/*.cc" "${ROOT}/client/python/native/*.h")
foreach(source IN LISTS sources)
  string(REGEX MATCH "^(proto/)?(${any_part})/" ignored "${source}")
  set(allowed ${allowed_${CMAKE_MATCH_2}})
  file(STRINGS "${ROOT}/${source}" includes REGEX "^#include \"(client|core|server|tests|wire)/")
  foreach(include IN LISTS includes)
    string(REGEX MATCH "\"(${any_part})/" ignored "${include}")
    if(NOT CMAKE_MATCH_1 OR NOT CMAKE_MATCH_1 IN_LIST allowed)
      message(SEND_ERROR "${source} has ${include}, against the order in CheckIncludes.cmake")
    endif()
  endforeach()
endforeach()
