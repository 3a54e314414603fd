posenc_library(tensor
  SOURCES chunk.cc dtype.cc frame.cc scattered_bytes.cc shared_bytes.cc stream.cc
          tensor.cc tensor_info.cc token_layout.cc
  PUBLIC posenc::base posenc::messages
  PRIVATE PkgConfig::xxhash)
if(POSENC_HAVE_XXH3_DISPATCH)
  set_source_files_properties(chunk.cc PROPERTIES
    COMPILE_DEFINITIONS POSENC_HAVE_XXH3_DISPATCH)
endif()
