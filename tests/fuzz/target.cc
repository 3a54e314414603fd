#include "tests/fuzz/target.h"

#include <cstdlib>
#include <iostream>

#include "core/base/text.h"

namespace posenc::fuzz {

std::vector<Target> AllTargets() {
  return {NpyTarget(), NpzTarget(),   SafetensorsTarget(), GgufTarget(),
          CsvTarget(), ModelTarget(), SpecTarget(),        WireTarget()};
}

void Require(bool holds, absl::string_view promise, absl::string_view detail) {
  if (holds) return;
  std::cerr << "Broken promise: " << promise << ". " << Printable(detail)
            << "\n";
  std::abort();
}

void RequireOk(const absl::Status& status, absl::string_view promise) {
  if (!status.ok()) Require(false, promise, status.ToString());
}

bool Accepted(const absl::Status& status) {
  if (status.ok()) return true;
  const absl::string_view message = status.message();
  Require(!absl::IsInternal(status) && !absl::IsUnknown(status) &&
              !absl::IsUnavailable(status),
          "an error blames the input", message);
  // gRPC allows 8 KB of metadata, and may spell a byte as three.
  Require(!message.empty() && message.size() < 2500,
          "an error has a short message", message);
  Require(Printable(message) == message, "an error is printable", message);
  return false;
}

}  // namespace posenc::fuzz
