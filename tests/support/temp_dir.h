#ifndef POSENC_TESTS_SUPPORT_TEMP_DIR_H_
#define POSENC_TESTS_SUPPORT_TEMP_DIR_H_

#include <filesystem>
#include <string>
#include <vector>

namespace posenc {

// A new directory that is removed, with all in it, when this goes.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::string Path(const std::string& name) const { return path_ / name; }

  // Writes a file and returns its path.
  std::string Write(const std::string& name, const std::string& content) const;
  std::string Read(const std::string& name) const;

  // The sorted names of what is directly inside.
  std::vector<std::string> List() const;

 private:
  std::filesystem::path path_;
};

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_TEMP_DIR_H_
