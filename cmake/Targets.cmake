# The functions that declare posenc's targets, and the flags that they share.

if(POSENC_SANITIZE)
  add_compile_options(-fsanitize=${POSENC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${POSENC_SANITIZE})
endif()

# A user may put our libraries in a shared one.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)

# Adds the .cc files that SOURCES names: files, or folders with everything below them
# except the EXCLUDE folders.
#
# Most of a build goes into reading the headers of gRPC and Protocol Buffers, so each
# folder is compiled as one unit.
function(posenc_add_sources target sources excluded)
  foreach(source IN LISTS sources)
    set(files "${source}")
    if(IS_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
      file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
           "${source}/*.cc")
    endif()
    foreach(file IN LISTS files)
      cmake_path(GET file PARENT_PATH folder)
      if(folder AND folder IN_LIST excluded)
        continue()
      endif()
      target_sources(${target} PRIVATE "${file}")
      # A Highway kernel includes itself once for each instruction set.
      file(STRINGS "${file}" includes_itself REGEX HWY_TARGET_INCLUDE)
      if(NOT includes_itself)
        string(MAKE_C_IDENTIFIER "in_${folder}" group)
        set_source_files_properties("${file}" PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${POSENC_UNITY_BUILD}
                                             UNITY_BUILD_MODE GROUP)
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
endfunction()

# posenc_library(NAME SOURCES ... EXCLUDE ... PUBLIC ... PRIVATE ...) declares
# posenc::NAME.
function(posenc_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;EXCLUDE;PUBLIC;PRIVATE" ${ARGN})
  add_library(posenc_${name} STATIC)
  add_library(posenc::${name} ALIAS posenc_${name})
  posenc_add_sources(posenc_${name} "${arg_SOURCES}" "${arg_EXCLUDE}")
  posenc_set_flags(posenc_${name})
  target_compile_features(posenc_${name} PUBLIC cxx_std_20)
  target_link_libraries(posenc_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# posenc_program(NAME SOURCES ... EXCLUDE ... LINK ...) declares bin/NAME.
function(posenc_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;EXCLUDE;LINK" ${ARGN})
  add_executable(${name})
  posenc_add_sources(${name} "${arg_SOURCES}" "${arg_EXCLUDE}")
  posenc_set_flags(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()
