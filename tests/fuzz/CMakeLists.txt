posenc_library(fuzz_targets
  SOURCES binary_targets.cc csv_target.cc file_reading.cc messages.cc model_target.cc
          seeded_store.cc spec_target.cc target.cc wire_seeds.cc wire_target.cc
  PUBLIC posenc::base
  PRIVATE posenc::comparison posenc::formats posenc::jobs posenc::models posenc::spec
          PkgConfig::zip)
posenc_build_as_one_unit(posenc_fuzz_targets)
target_compile_options(posenc_fuzz_targets PRIVATE -O0)

if(POSENC_SANITIZE MATCHES "fuzzer")
  # The routes without the rest of the server, which would bring gRPC.
  posenc_program(posenc-fuzz
    SOURCES main.cc "${PROJECT_SOURCE_DIR}/server/routes.cc"
    LINK posenc::fuzz_targets posenc::jobs posenc::models)
  # No code uses this schema, but the wire target looks its methods up.
  target_link_options(posenc-fuzz PRIVATE -fsanitize=fuzzer
    "LINKER:--undefined=descriptor_table_posenc_2fv1_2finspect_5fservice_2eproto")
  # What the targets themselves branch on is no news.
  target_compile_options(posenc_fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
else()
  # Only compiled, so that it is linted and stays sound.
  posenc_library(fuzz_main SOURCES main.cc PRIVATE posenc::base absl::str_format)
  target_compile_options(posenc_fuzz_main PRIVATE -O0)

  posenc_test(fuzz_test SOURCES replay_test.cc
              LINK posenc::fuzz_targets posenc::io posenc::server)
  target_compile_definitions(fuzz_test PRIVATE
                             POSENC_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
endif()
