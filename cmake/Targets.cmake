# The functions that declare posenc's targets, and the flags that they share.

if(POSENC_SANITIZE)
  add_compile_options(-fsanitize=${POSENC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${POSENC_SANITIZE})
endif()

# Most of a build goes into reading the headers of gRPC and Protocol Buffers.
function(posenc_build_as_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    # A Highway kernel includes itself once for each target, so it stands alone.
    file(STRINGS "${source}" includes_itself REGEX HWY_TARGET_INCLUDE)
    if(includes_itself)
      set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

function(posenc_set_flags target)
  # A fused multiply-add that the source does not ask for would change bits.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra
                         -Wno-missing-field-initializers)
  if(POSENC_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  target_include_directories(${target} PUBLIC
                             "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  if(POSENC_UNITY_BUILD)
    posenc_build_as_one_unit(${target})
  endif()
endfunction()

# posenc_library(NAME SOURCES ... PUBLIC ... PRIVATE ...) declares posenc::NAME.
function(posenc_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(posenc_${name} STATIC ${arg_SOURCES})
  add_library(posenc::${name} ALIAS posenc_${name})
  posenc_set_flags(posenc_${name})
  target_compile_features(posenc_${name} PUBLIC cxx_std_20)
  target_link_libraries(posenc_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# posenc_program(NAME SOURCES ... LINK ...) declares bin/NAME.
function(posenc_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  posenc_set_flags(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()
