#ifndef POSENC_CLIENT_CLI_FLAGS_SCALE_FLAG_H_
#define POSENC_CLIENT_CLI_FLAGS_SCALE_FLAG_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "core/base/flags/command.h"

namespace posenc::cli {

// --scale: a number, or "sqrt" for the square root of the embeddings' width.
class ScaleFlag {
 public:
  void AddTo(Command& command, const std::string& help) {
    command.AddFlag("--scale", "S|sqrt", help, [this](const std::string& text) {
      is_sqrt_ = text == "sqrt";
      return is_sqrt_ ? absl::OkStatus() : ParseFlag(text, number_);
    });
  }

  bool given() const { return is_sqrt_ || number_.has_value(); }

  // The scale for embeddings of this width, or 1 if the flag was not given.
  double ForWidth(int64_t width) const {
    return is_sqrt_ ? std::sqrt(width) : number_.value_or(1);
  }

 private:
  std::optional<double> number_;
  bool is_sqrt_ = false;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_SCALE_FLAG_H_
