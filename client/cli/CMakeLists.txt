posenc_program(posenc
  SOURCES
    connection.cc describe_command.cc encode_command.cc lists.cc main.cc output.cc
    position_flags.cc positions_command.cc preview.cc progress.cc proto_json.cc
    spec_flags.cc table_command.cc
    learned_flags.cc store_command.cc store_flags.cc store_write_commands.cc
    embed_command.cc import_command.cc input_flags.cc word_list.cc
    diagnose_command.cc diagnosis_text.cc dumps.cc
    plot_command.cc svg_output.cc tensor_slice.cc
  LINK posenc::checkpoint posenc::client posenc::flags posenc::formats posenc::jobs
       posenc::json posenc::server posenc::store
       nlohmann_json::nlohmann_json)
