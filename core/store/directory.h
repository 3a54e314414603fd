#ifndef POSENC_CORE_STORE_DIRECTORY_H_
#define POSENC_CORE_STORE_DIRECTORY_H_

#include <memory>
#include <string>

#include "core/store/file_system.h"
#include "core/store/storage.h"

namespace posenc {

// Storage in a directory, on a file system with hard links. `files` must
// outlive it.
std::unique_ptr<Storage> NewDirectory(std::string path, FileSystem& files);

}  // namespace posenc

#endif  // POSENC_CORE_STORE_DIRECTORY_H_
