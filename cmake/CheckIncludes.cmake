# Fails if an include runs against the order of docs/internals/architecture.md.
#
#   cmake -D ROOT=DIRECTORY -P CheckIncludes.cmake

cmake_minimum_required(VERSION 3.25)

# part(FOLDER [USED...]) lets FOLDER include from itself, from the USED parts, and
# from whatever those may include.
function(part folder)
  set(allowed ${folder})
  foreach(used IN LISTS ARGN)
    list(APPEND allowed ${allowed_${used}})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set(allowed_${folder} ${allowed} PARENT_SCOPE)

  file(GLOB_RECURSE sources RELATIVE "${ROOT}" "${ROOT}/${folder}/*.h" "${ROOT}/${folder}/*.cc")
  if(NOT folder STREQUAL client/cpp/in_process)
    list(FILTER sources EXCLUDE REGEX "^client/cpp/in_process/")
  endif()
  list(JOIN allowed "|" pattern)
  string(REPLACE proto/wire wire pattern "${pattern}")
  foreach(source IN LISTS sources)
    file(STRINGS "${ROOT}/${source}" includes REGEX "^#include \"(client|core|server|tests|wire)/")
    list(FILTER includes EXCLUDE REGEX "\"(${pattern})/")
    foreach(include IN LISTS includes)
      list(JOIN allowed ", " names)
      message(SEND_ERROR "${source} has ${include}, but it may include only from ${names}")
    endforeach()
  endforeach()
endfunction()

part(core/base)
part(core/tensor core/base)
part(core/formats core/tensor)
part(core/numerics core/tensor)
part(core/store core/formats core/numerics)
part(core/encodings core/store)
part(core/models core/encodings)
part(core/inspect core/models)
part(core/engine core/inspect)
part(proto/wire core/tensor)
part(server core/engine proto/wire)
part(client/cpp proto/wire)
part(client/cpp/in_process client/cpp core/engine)
part(client/cli client/cpp/in_process)
