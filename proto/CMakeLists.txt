# Messages and gRPC stubs are separate targets, so that core never sees gRPC.

set(messages diagnosis embed extension encoding_service inspect_service measure model plot
             position_ids positions spec store_service tensor)
set(services encoding_service inspect_service store_service)

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
list(TRANSFORM messages REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/posenc/v1/\\0.proto"
     OUTPUT_VARIABLE schemas)

# Runs protoc with ARGN on each schema in `names`, and compiles what it writes.
function(generate_library target names suffix)
  add_library(posenc_${target} STATIC)
  add_library(posenc::${target} ALIAS posenc_${target})
  foreach(name IN LISTS names)
    set(stem "${generated}/posenc/v1/${name}.${suffix}")
    add_custom_command(
      OUTPUT "${stem}.cc" "${stem}.h"
      COMMAND protobuf::protoc -I "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN}
              "${CMAKE_CURRENT_SOURCE_DIR}/posenc/v1/${name}.proto"
      DEPENDS ${schemas}
      COMMENT "Generating ${name}.${suffix}.cc")
    target_sources(posenc_${target} PRIVATE "${stem}.cc")
  endforeach()
  target_include_directories(posenc_${target} SYSTEM PUBLIC
                             "$<BUILD_INTERFACE:${generated}>")
endfunction()

generate_library(messages "${messages}" pb "--cpp_out=${generated}")
target_link_libraries(posenc_messages PUBLIC protobuf::libprotobuf)

generate_library(stubs "${services}" grpc.pb "--grpc_out=${generated}"
                 "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
target_link_libraries(posenc_stubs PUBLIC posenc::messages gRPC::grpc++)
# They only start calls, and optimising them takes longer than compiling them.
target_compile_options(posenc_stubs PRIVATE -O0)
set_target_properties(posenc_stubs PROPERTIES UNITY_BUILD ${POSENC_UNITY_BUILD})

# Its header is included as "wire/byte_buffers.h", here and where it is installed.
posenc_library(wire
  SOURCES wire
  PUBLIC posenc::tensor gRPC::grpc++)
target_include_directories(posenc_wire PUBLIC
                           "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
