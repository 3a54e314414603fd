#ifndef POSENC_SERVER_HTTP_WEB_FILES_H_
#define POSENC_SERVER_HTTP_WEB_FILES_H_

#include <span>
#include <string_view>

namespace posenc::http {

struct WebFile {
  std::string_view path;  // Such as "/index.html".
  std::string_view content;
};

// The files of client/web/static. cmake/EmbedWebFiles.cmake defines this.
std::span<const WebFile> WebFiles();

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_WEB_FILES_H_
