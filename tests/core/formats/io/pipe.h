#ifndef POSENC_TESTS_CORE_FORMATS_IO_PIPE_H_
#define POSENC_TESTS_CORE_FORMATS_IO_PIPE_H_

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <tuple>

namespace posenc {

// A pipe that delivers `content` and then ends.
class Pipe {
 public:
  explicit Pipe(const std::string& content) {
    if (pipe(ends_.data()) != 0) std::abort();
    std::signal(SIGPIPE, SIG_IGN);  // The reader may stop early.
    writer_ = std::jthread([content, end = ends_[1]] {
      std::ignore = write(end, content.data(), content.size());
      close(end);
    });
  }
  ~Pipe() { close(ends_[0]); }

  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }

 private:
  std::array<int, 2> ends_;
  std::jthread writer_;
};

}  // namespace posenc

#endif  // POSENC_TESTS_CORE_FORMATS_IO_PIPE_H_
