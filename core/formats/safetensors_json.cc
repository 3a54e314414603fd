#include "core/formats/safetensors_json.h"

#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "nlohmann/json.hpp"

namespace posenc {
namespace {

constexpr size_t kMaxDepth = 128;

// Takes the parser's events one by one. A parsed document would hide repeated
// keys, and take many times the memory of its text.
class HeaderReader : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit HeaderReader(SafetensorsHeader& header) : header_(header) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return next_ == Slot::kMetadata || Skip(); }
  bool boolean(bool) override { return Skip(); }
  bool binary(binary_t&) override { return Skip(); }
  bool number_float(number_float_t, const string_t&) override { return Skip(); }
  // The parser calls this one only for negative numbers.
  bool number_integer(number_integer_t) override { return Skip(); }

  bool number_unsigned(number_unsigned_t value) override {
    if (value > std::numeric_limits<int64_t>::max()) return Skip();
    if (next_ == Slot::kLength) {
      shape_->push_back(value);
    } else if (next_ == Slot::kOffset) {
      offsets_->push_back(value);
    } else {
      return Skip();
    }
    return true;
  }

  bool string(string_t& value) override {
    if (next_ == Slot::kDtype) {
      dtype_ = std::move(value);
    } else if (next_ == Slot::kMetadataValue) {
      header_.metadata[key_] = std::move(value);
    } else {
      return Skip();
    }
    return true;
  }

  bool start_object(size_t) override {
    const bool wanted = next_ == Slot::kHeader || next_ == Slot::kEntry ||
                        next_ == Slot::kMetadata;
    return (wanted || Skip()) && Enter();
  }

  bool key(string_t& key) override {
    key_ = std::move(key);
    switch (open_.back()) {
      case Slot::kHeader:
        name_ = key_;
        next_ =
            name_ == kSafetensorsMetadataKey ? Slot::kMetadata : Slot::kEntry;
        return names_.insert(name_).second || Repeated();
      case Slot::kMetadata:
        next_ = Slot::kMetadataValue;
        return !header_.metadata.contains(key_) || Repeated();
      case Slot::kEntry:
        if (key_ == "dtype") return StartField(Slot::kDtype, dtype_);
        if (key_ == "shape") return StartField(Slot::kShape, shape_);
        if (key_ == "data_offsets") return StartField(Slot::kOffsets, offsets_);
        [[fallthrough]];
      default:
        next_ = Slot::kUnknown;
        return true;
    }
  }

  bool end_object() override { return Leave() != Slot::kEntry || AddEntry(); }

  bool start_array(size_t) override {
    if (next_ != Slot::kShape && next_ != Slot::kOffsets) {
      return Skip() && Enter();
    }
    const Slot item = next_ == Slot::kShape ? Slot::kLength : Slot::kOffset;
    open_.push_back(std::exchange(next_, item));
    return true;
  }

  bool end_array() override {
    Leave();
    return true;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception&) override {
    return Fail("it is not JSON in UTF-8, near its byte ", position);
  }

 private:
  // What a value means, by its place in the header.
  enum class Slot {
    kHeader,
    kMetadata,
    kMetadataValue,
    kEntry,
    kDtype,
    kShape,
    kLength,
    kOffsets,
    kOffset,
    kUnknown,
  };

  template <typename... Parts>
  bool Fail(const Parts&... parts) {
    status_ = InvalidArgument(parts...);
    return false;
  }

  bool Repeated() { return Fail("the key ", Quote(key_), " appears twice"); }

  // Passes over a value that is not of the type that its slot takes, which only
  // an unknown field may be.
  bool Skip() {
    switch (next_) {
      case Slot::kUnknown:
        return true;
      case Slot::kHeader:
        return Fail("it is not a JSON object");
      case Slot::kMetadata:
      case Slot::kEntry:
        return Fail(Quote(name_), " is not a JSON object");
      case Slot::kMetadataValue:
      case Slot::kDtype:
        return Fail(Quote(key_), " of ", Quote(name_), " is not a string");
      default:
        return Fail(Quote(key_), " of ", Quote(name_),
                    " is not a list of integers from 0 to 2^63 - 1");
    }
  }

  bool Enter() {
    open_.push_back(next_);
    return open_.size() <= kMaxDepth ||
           Fail("it nests more than ", kMaxDepth, " levels deep");
  }

  Slot Leave() {
    const Slot closed = open_.back();
    open_.pop_back();
    return closed;
  }

  template <typename T>
  bool StartField(Slot slot, std::optional<T>& field) {
    if (field) return Repeated();
    field.emplace();
    next_ = slot;
    return true;
  }

  bool AddEntry() {
    if (!dtype_ || !shape_ || !offsets_ || offsets_->size() != 2) {
      return Fail("tensor ", Quote(name_), " needs ",
                  !dtype_   ? "a dtype"
                  : !shape_ ? "a shape"
                            : "two data_offsets");
    }
    header_.entries.push_back({name_, *std::move(dtype_), *std::move(shape_),
                               offsets_->front(), offsets_->back()});
    dtype_.reset();
    shape_.reset();
    offsets_.reset();
    return true;
  }

  SafetensorsHeader& header_;
  absl::Status status_;

  std::vector<Slot> open_;  // The objects and lists not yet closed.
  Slot next_ = Slot::kHeader;
  std::string key_;   // The last key, at any depth.
  std::string name_;  // The last key of the outermost object.
  absl::flat_hash_set<std::string> names_;

  // The fields of the entry being read.
  std::optional<std::string> dtype_;
  std::optional<std::vector<int64_t>> shape_;
  std::optional<std::vector<int64_t>> offsets_;
};

}  // namespace

absl::Status ReadSafetensorsJson(absl::string_view json,
                                 SafetensorsHeader& header) {
  // The parser would let these two through; other readers do not.
  if (absl::StartsWith(json, "\xEF\xBB\xBF")) {
    return InvalidArgument("it starts with a byte-order mark");
  }
  if (absl::StrContains(json, '\0')) {
    return InvalidArgument("it has a NUL byte, and only spaces may pad it");
  }
  HeaderReader reader(header);
  nlohmann::json::sax_parse(json.begin(), json.end(), &reader);
  return reader.status();
}

}  // namespace posenc
