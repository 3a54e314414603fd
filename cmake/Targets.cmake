# The functions that declare posenc's targets, and the flags that they share.

if(POSENC_SANITIZE)
  add_compile_options(-fsanitize=${POSENC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${POSENC_SANITIZE})
endif()

function(posenc_set_flags target)
  # A fused multiply-add that the source does not ask for would change bits.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra
                         -Wno-missing-field-initializers)
  if(POSENC_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  target_include_directories(${target} PUBLIC
                             "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
endfunction()

# posenc_library(NAME SOURCES ... PUBLIC ... PRIVATE ...) declares posenc::NAME.
function(posenc_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(posenc_${name} STATIC ${arg_SOURCES})
  add_library(posenc::${name} ALIAS posenc_${name})
  posenc_set_flags(posenc_${name})
  target_link_libraries(posenc_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# posenc_program(NAME SOURCES ... LINK ...) declares bin/NAME.
function(posenc_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  posenc_set_flags(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()
