# The extension. It goes to python/_posenc_native in the build folder, so the tests put
# python/ on their path.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(posenc_extension MODULE)
posenc_add_sources(posenc_extension . "")
posenc_set_flags(posenc_extension)
target_compile_definitions(posenc_extension PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(posenc_extension PRIVATE posenc::engine posenc::model_files Python::Module)

# Other extensions bring their own protobuf and Abseil, which must not bind to ours.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(posenc_extension PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(posenc_extension PROPERTIES
  PREFIX "" OUTPUT_NAME engine SUFFIX .abi3.so LINK_DEPENDS "${exports}"
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/python/_posenc_native")

# What the root pyproject.toml and `./dev wheel` package.
install(TARGETS posenc_extension DESTINATION _posenc_native COMPONENT python EXCLUDE_FROM_ALL)
foreach(program IN ITEMS posenc posenc-server)
  install(TARGETS ${program} DESTINATION _posenc_native/bin COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
