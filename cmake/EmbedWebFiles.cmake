# Writes the source file that holds the explorer's files, for server/http/web_files.h.
#
#   cmake -D ROOT=DIRECTORY -D FILES=PATH;... -D OUTPUT=FILE.cc -P EmbedWebFiles.cmake

cmake_minimum_required(VERSION 3.25)

set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path "${ROOT}" "${file}")
  file(READ "${file}" content HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" content "${content}")
  string(APPEND entries "      {\"/${path}\", \"${content}\"sv},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"server/http/web_files.h\"

std::span<const posenc::http::WebFile> posenc::http::WebFiles() {
  using std::operator\"\"sv;
  static constexpr WebFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
