#include "core/formats/safetensors_json.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/text_decoder.h"
#include "nlohmann/json.hpp"

namespace posenc {
namespace {

bool IsListOfSizes(const nlohmann::json& value) {
  return value.is_array() &&
         std::all_of(value.begin(), value.end(), [](const nlohmann::json& n) {
           return n.is_number_unsigned() &&
                  n.get<uint64_t>() <= std::numeric_limits<int64_t>::max();
         });
}

// The parser's callback. It takes each member of the header as soon as that is
// parsed, and then discards it: a whole document would hide repeated keys, and
// take many times the memory of its text.
class HeaderReader {
 public:
  using Json = nlohmann::json;
  using Event = Json::parse_event_t;

  explicit HeaderReader(SafetensorsHeader& header) : header_(header) {}

  const absl::Status& status() const { return status_; }

  // `depth` is 0 for the header, 1 for a tensor or the metadata, and 2 for one
  // of their fields. Returns whether the parser should keep `value`.
  bool operator()(int depth, Event event, const Json& value) {
    if (!status_.ok()) return false;
    if (event == Event::key) {
      return depth <= 2 && StartKey(depth, value.get<std::string>());
    }
    if (depth == 1 && event == Event::object_end) {
      status_ = is_metadata() ? AddMetadata(value) : AddTensor(value);
      return false;
    }
    status_ = CheckType(depth, event, value);
    return status_.ok();
  }

 private:
  static constexpr int kMaxDepth = 128;

  bool is_metadata() const { return name_ == kSafetensorsMetadataKey; }
  bool wants_string() const { return is_metadata() || field_ == "dtype"; }
  bool wants_list() const {
    return !is_metadata() && (field_ == "shape" || field_ == "data_offsets");
  }

  bool StartKey(int depth, const std::string& key) {
    (depth == 1 ? name_ : field_) = key;
    if (depth == 1) fields_.clear();
    if (depth == 2 && !wants_string() && !wants_list()) return false;
    if (!(depth == 1 ? names_ : fields_).insert(key).second) {
      status_ = InvalidArgument("the key ", Quote(key), " appears twice");
    }
    return status_.ok();
  }

  absl::Status CheckType(int depth, Event event, const Json& value) const {
    const bool opens =
        event == Event::object_start || event == Event::array_start;
    if (depth <= 1 && (event == Event::array_start || event == Event::value) &&
        !(is_metadata() && value.is_null())) {
      return InvalidArgument(depth == 0 ? "it" : Quote(name_),
                             " is not a JSON object");
    }
    if (depth <= 1) return absl::OkStatus();
    if (wants_string() && !value.is_string()) return WrongType("a string");
    const bool is_list =
        depth == 2 && (event == Event::array_start || IsListOfSizes(value));
    if (wants_list() && !is_list && (depth == 2 || opens)) {
      return WrongType("a list of integers from 0 to 2^63 - 1");
    }
    if (opens && depth >= kMaxDepth) {
      return InvalidArgument("it nests more than ", kMaxDepth, " levels deep");
    }
    return absl::OkStatus();
  }

  absl::Status WrongType(absl::string_view type) const {
    return InvalidArgument(Quote(field_), " of ", Quote(name_), " is not ",
                           type);
  }

  absl::Status AddMetadata(const Json& metadata) {
    metadata.get_to(header_.metadata);
    return absl::OkStatus();
  }

  absl::Status AddTensor(const Json& tensor) {
    const auto needs = [this](absl::string_view what) {
      return InvalidArgument("tensor ", Quote(name_), " needs ", what);
    };
    if (!tensor.contains("dtype")) return needs("a dtype");
    if (!tensor.contains("shape")) return needs("a shape");
    const auto offsets = tensor.value("data_offsets", std::vector<int64_t>());
    if (offsets.size() != 2) return needs("two data_offsets");
    header_.entries.push_back({name_, tensor["dtype"].get<std::string>(),
                               tensor["shape"].get<std::vector<int64_t>>(),
                               offsets[0], offsets[1]});
    return absl::OkStatus();
  }

  SafetensorsHeader& header_;
  absl::Status status_;
  std::string name_;   // The last key at depth 1.
  std::string field_;  // The last key at depth 2.
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_set<std::string> fields_;  // Those of `name_`.
};

}  // namespace

absl::Status ReadSafetensorsJson(absl::string_view json,
                                 SafetensorsHeader& header) {
  // The parser would let these two through; other readers do not.
  if (absl::StartsWith(json, kUtf8ByteOrderMark)) {
    return InvalidArgument("it starts with a byte-order mark");
  }
  if (absl::StrContains(json, '\0')) {
    return InvalidArgument("it has a NUL byte, and only spaces may pad it");
  }
  HeaderReader reader(header);
  const bool is_json =
      !nlohmann::json::parse(json.begin(), json.end(), std::ref(reader),
                             /*allow_exceptions=*/false)
           .is_discarded();
  POSENC_RETURN_IF_ERROR(reader.status());
  if (!is_json) return InvalidArgument("it is not JSON in UTF-8");
  return absl::OkStatus();
}

}  // namespace posenc
