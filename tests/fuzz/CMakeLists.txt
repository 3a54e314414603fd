posenc_library(fuzz_targets
  SOURCES binary_targets.cc csv_target.cc file_reading.cc gguf_target.cc messages.cc
          model_target.cc seeded_store.cc spec_target.cc target.cc wire_seeds.cc wire_target.cc
  PUBLIC posenc::base
  PRIVATE posenc::comparison posenc::engine posenc::models PkgConfig::zip)
target_compile_options(posenc_fuzz_targets PRIVATE -O0)
# No code uses this schema, but the wire target looks its methods up.
target_link_options(posenc_fuzz_targets INTERFACE
  "LINKER:--undefined=descriptor_table_posenc_2fv1_2finspect_5fservice_2eproto")

if(POSENC_SANITIZE MATCHES "fuzzer")
  posenc_program(posenc-fuzz SOURCES main.cc LINK posenc::fuzz_targets)
  target_link_options(posenc-fuzz PRIVATE -fsanitize=fuzzer)
  # What the targets themselves branch on is no news.
  target_compile_options(posenc_fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
else()
  # Only compiled, so that it is linted and stays sound.
  posenc_library(fuzz_main SOURCES main.cc PRIVATE posenc::base absl::str_format)
  target_compile_options(posenc_fuzz_main PRIVATE -O0)

  posenc_test(replay LINK posenc::fuzz_targets posenc::formats)
  target_compile_definitions(replay_test PRIVATE
                             POSENC_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
endif()
