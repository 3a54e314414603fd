# One library for each part, from the lowest up. cmake/CheckIncludes.cmake fails the
# build if a part includes a header of a higher one.

posenc_library(base
  SOURCES base EXCLUDE base/flags
  PUBLIC absl::span absl::status absl::statusor absl::str_format absl::strings)
target_compile_definitions(posenc_base PRIVATE "POSENC_VERSION=\"${PROJECT_VERSION}\"")

posenc_library(tensor
  SOURCES tensor EXCLUDE tensor/avx2
  PUBLIC posenc::base posenc::messages
  PRIVATE PkgConfig::xxhash)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(posenc_tensor PRIVATE tensor/avx2/xxh3_update.cc)
  set_source_files_properties(tensor/avx2/xxh3_update.cc PROPERTIES COMPILE_OPTIONS -mavx2)
  target_compile_definitions(posenc_tensor PRIVATE POSENC_HAVE_XXH3_AVX2)
endif()

# The client library needs nothing more of core.
if(NOT POSENC_BUILD_PROGRAMS)
  return()
endif()

posenc_library(flags
  SOURCES base/flags
  PUBLIC posenc::base absl::time
  PRIVATE CLI11::CLI11 ${CMAKE_DL_LIBS})
if(POSENC_SANITIZE)
  target_compile_definitions(posenc_flags PRIVATE POSENC_HAS_SANITIZER)
endif()

posenc_library(formats
  SOURCES formats
  PUBLIC posenc::tensor nlohmann_json::nlohmann_json
  PRIVATE absl::flat_hash_set OpenSSL::Crypto PkgConfig::zip)
target_include_directories(posenc_formats SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR}
                           ${BOOST_INCLUDE_DIR})
if(POSENC_SANITIZE)
  # RapidJSON 1.1 adds to a null pointer while its stack is empty.
  set_source_files_properties(
    formats/io/text_decoder.cc formats/json/edit.cc formats/json/parse.cc
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()

posenc_library(numerics
  SOURCES numerics
  PUBLIC posenc::tensor absl::function_ref absl::inlined_vector PkgConfig::hwy
         PkgConfig::mpfr)

posenc_library(store
  SOURCES store EXCLUDE store/s3
  PUBLIC posenc::formats posenc::numerics absl::time Threads::Threads)
if(TARGET aws-cpp-sdk-s3)
  posenc_add_sources(posenc_store store/s3 "")
  target_compile_definitions(posenc_store PRIVATE POSENC_HAVE_S3)
  target_link_libraries(posenc_store PRIVATE aws-cpp-sdk-core aws-cpp-sdk-s3)
endif()

posenc_library(encodings
  SOURCES encodings
  PUBLIC posenc::store Threads::Threads
  PRIVATE absl::flat_hash_map)

posenc_library(models
  SOURCES models
  PUBLIC posenc::encodings)
# The catalog goes into the library as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS models/catalog.json)
file(READ models/catalog.json catalog)
file(CONFIGURE OUTPUT catalog/catalog.inc CONTENT "R\"json(@catalog@)json\"" @ONLY)
target_include_directories(posenc_models SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/catalog")

posenc_library(inspect
  SOURCES inspect
  PUBLIC posenc::encodings
  PRIVATE posenc::models PkgConfig::png)
# Smoothing and similarities are plain loops, which GCC leaves scalar at -O2.
target_compile_options(posenc_inspect PRIVATE -ftree-vectorize)

posenc_library(engine
  SOURCES engine
  PUBLIC posenc::encodings
  PRIVATE posenc::inspect posenc::models)
