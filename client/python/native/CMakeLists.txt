# The extensions. They go to python/_posenc_native in the build folder, so the tests put
# python/ on their path.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# Declares the module _posenc_native.NAME, from FOLDER. ARGN are its libraries.
function(posenc_python_module target name folder excluded)
  add_library(${target} MODULE)
  posenc_add_sources(${target} ${folder} "${excluded}")
  posenc_set_flags(${target})
  target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030A0000)
  target_link_libraries(${target} PRIVATE ${ARGN} Python::Module)

  # Other extensions bring their own protobuf and Abseil, which must not bind to ours.
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} SUFFIX .abi3.so LINK_DEPENDS "${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/python/_posenc_native")

  # What the root pyproject.toml and `./dev wheel` package, with the programs below.
  install(TARGETS ${target} DESTINATION _posenc_native COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

posenc_python_module(posenc_extension engine . rpc posenc::engine posenc::model_files)
posenc_python_module(posenc_rpc_extension rpc rpc ""
                     posenc::wire absl::flags_reflection absl::time Threads::Threads)
# With its own copy of this file, it takes nothing from the libraries that have the
# generated messages. rpc/copy_chunk.h says why it must not.
target_sources(posenc_rpc_extension PRIVATE "${PROJECT_SOURCE_DIR}/core/tensor/scattered_bytes.cc")
add_dependencies(posenc_extension posenc_rpc_extension)

foreach(program IN ITEMS posenc posenc-server)
  install(TARGETS ${program} DESTINATION _posenc_native/bin COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
