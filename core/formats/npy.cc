#include "core/formats/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/header_bytes.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr int kMaxAxes = 64;  // NumPy's own limit.

// The header's Python dict literal.
struct HeaderDict {
  std::optional<absl::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<int64_t>> shape;
};

class DictParser {
 public:
  explicit DictParser(absl::string_view text) : rest_(text) {}

  // The dict, with every field set.
  absl::StatusOr<HeaderDict> Parse() {
    if (!Take("{")) return Expected("a dict");
    HeaderDict dict;
    while (!Take("}")) {
      POSENC_RETURN_IF_ERROR(ParseItem(dict));
      if (!Take(",") && !Sees("}")) return Expected("a comma or a brace");
    }
    SkipSpace();
    if (!rest_.empty()) return Expected("only spaces after the dict");
    if (!dict.descr) return Expected("the key 'descr'");
    if (!dict.fortran_order) return Expected("the key 'fortran_order'");
    if (!dict.shape) return Expected("the key 'shape'");
    return dict;
  }

 private:
  absl::Status ParseItem(HeaderDict& dict) {
    if (TakeKey("descr")) {
      if (Sees("[") || Sees("(")) {
        return InvalidArgument(
            "its dtype is structured; save one field alone, as in "
            "numpy.save('out.npy', x['field'])");
      }
      dict.descr = TakeString();
      if (!dict.descr) return Expected("a string for descr");
    } else if (TakeKey("fortran_order")) {
      dict.fortran_order = Take("True");
      if (!*dict.fortran_order && !Take("False")) {
        return Expected("True or False for fortran_order");
      }
    } else if (TakeKey("shape")) {
      POSENC_ASSIGN_OR_RETURN(dict.shape, ParseShape());
    } else {
      return Expected("the key 'descr', 'fortran_order' or 'shape'");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<int64_t>> ParseShape() {
    if (!Take("(")) return Expected("a tuple for shape");
    std::vector<int64_t> shape;
    while (!Take(")")) {
      if (shape.size() == kMaxAxes) return Expected("at most 64 axes");
      int64_t length = 0;
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (error != std::errc()) return Expected("a length below 2^63");
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's long integers.
      shape.push_back(length);
      // In Python, (3) is a number.
      if (!Take(",") && (shape.size() == 1 || !Sees(")"))) {
        return Expected("a comma in the tuple for shape");
      }
    }
    return shape;
  }

  bool TakeKey(absl::string_view key) {
    const absl::string_view before = rest_;
    if (TakeString() == key && Take(":")) return true;
    rest_ = before;
    return false;
  }

  std::optional<absl::string_view> TakeString() {
    if (Sees("u'") || Sees("u\"")) Take("u");
    if (!Sees("'") && !Sees("\"")) return std::nullopt;
    const size_t end = rest_.find(rest_.front(), 1);
    if (end == absl::string_view::npos) return std::nullopt;
    const absl::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void SkipSpace() { rest_ = absl::StripLeadingAsciiWhitespace(rest_); }

  bool Sees(absl::string_view token) {
    SkipSpace();
    return absl::StartsWith(rest_, token);
  }

  bool Take(absl::string_view token) {
    SkipSpace();
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::Status Expected(absl::string_view what) const {
    const absl::string_view found =
        absl::StripAsciiWhitespace(rest_.substr(0, 24));
    return InvalidArgument("its .npy header is damaged: expected ", what,
                           ", but found ",
                           found.empty() ? "the end" : Quote(found),
                           "; save it again with numpy.save");
  }

  absl::string_view rest_;
};

bool IsAmong(absl::string_view word, absl::string_view words) {
  const std::vector<absl::string_view> list = absl::StrSplit(words, ' ');
  return std::find(list.begin(), list.end(), word) != list.end();
}

// `code` is a descr without its byte order.
std::optional<StoredType> FindType(absl::string_view code) {
  // NumPy's other spellings, except those whose size depends on the platform.
  constexpr auto kSpellings =
      std::to_array<std::pair<absl::string_view, absl::string_view>>({
          {"f2", "e half"},
          {"f4", "f single"},
          {"f8", "d double float"},
          {"b1", "? bool_"},
          {"i1", "b byte"},
          {"i2", "h short"},
          {"i4", "i intc"},
          {"i8", "q longlong"},
          {"u1", "B ubyte"},
          {"u2", "H ushort"},
          {"u4", "I uintc"},
          {"u8", "Q ulonglong"},
      });
  for (const auto& [usual, others] : kSpellings) {
    const auto type = FindStoredType(&StoredType::npy_code, usual);
    if (code == usual || code == type->name || IsAmong(code, others)) {
      return type;
    }
  }
  return std::nullopt;
}

absl::string_view ExplainOtherType(absl::string_view code) {
  if (IsAmong(code, "O O4 O8 object")) {
    return "a Python object, so its data is a pickle, and loading one can run "
           "any code; if you trust it, convert it in Python: import numpy; "
           "numpy.save('out.npy', numpy.array(numpy.load(PATH, "
           "allow_pickle=True).tolist(), 'float32'))";
  }
  if (IsAmong(code, "V2 bfloat16")) {
    return "probably bfloat16, which .npy cannot declare; save it as "
           ".safetensors, or convert it with x.astype('float32')";
  }
  if (IsAmong(code, "V1 f1") || absl::StartsWith(code, "float8")) {
    return "probably float8; convert it with x.astype('float32')";
  }
  if (IsAmong(code, "f12 f16 g float96 float128 longdouble")) {
    return "longdouble; convert it with x.astype('float64')";
  }
  if (IsAmong(code, "c8 c16 c24 c32 F D G") ||
      absl::StartsWith(code, "complex")) {
    return "complex; save its parts with numpy.stack([x.real, x.imag], -2)";
  }
  if (IsAmong(code.substr(0, 2), "M8 m8")) {
    return "a datetime or timedelta; convert it with x.astype('int64')";
  }
  if (IsAmong(code.substr(0, 1), "S U")) {
    return "a string; save numbers, as with x.astype('float32')";
  }
  return "not one that posenc reads; convert it with x.astype('float32') or "
         "x.astype('int64')";
}

absl::StatusOr<StoredTensor> ParseDict(absl::string_view text) {
  POSENC_ASSIGN_OR_RETURN(const HeaderDict dict, DictParser(text).Parse());
  absl::string_view code = *dict.descr;
  if (code.find_first_of("<>=|") == 0) code.remove_prefix(1);
  const std::optional<StoredType> type = FindType(code);
  if (!type) {
    return InvalidArgument("its dtype ", Quote(*dict.descr), " is ",
                           ExplainOtherType(code));
  }
  return StoredTensor{.type = *type,
                      .shape = *dict.shape,
                      .big_endian = absl::StartsWith(*dict.descr, ">"),
                      .column_major = *dict.fortran_order};
}

}  // namespace

absl::StatusOr<StoredTensor> ParseNpyHeader(absl::string_view start,
                                            int64_t file_size) {
  // The magic, two bytes of version, and the dict's length in 2 bytes or 4.
  constexpr int64_t kLengthOffset = 8;
  const int64_t present = start.size();
  if (present < kLengthOffset + 4) {
    return Truncated("the start of a .npy header", kLengthOffset + 4, present);
  }
  if (!absl::StartsWith(start, kNpyMagic)) {
    return InvalidArgument("it is not a .npy file; save it with numpy.save");
  }
  const int major = static_cast<unsigned char>(start[6]);
  const int minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0) {
    return InvalidArgument("its .npy version is ", major, ".", minor,
                           "; save it in version 1.0, 2.0 or 3.0");
  }
  const int64_t length_size = major == 1 ? 2 : 4;
  const int64_t dict_offset = kLengthOffset + length_size;
  const int64_t dict_size =
      DecodeLength(start.substr(kLengthOffset, length_size));
  const int64_t data_offset = dict_offset + dict_size;
  if (data_offset > kMaxNpyHeaderBytes) {
    return InvalidArgument(
        "its .npy header takes ", data_offset, " bytes, over the limit of ",
        FormatBytes(kMaxNpyHeaderBytes), "; save it again with numpy.save");
  }
  if (data_offset > present) {
    return Truncated("its header", data_offset, present);
  }

  POSENC_ASSIGN_OR_RETURN(StoredTensor tensor,
                          ParseDict(start.substr(dict_offset, dict_size)));
  tensor.offset = data_offset;
  POSENC_RETURN_IF_ERROR(
      ByteSize(MakeTensorInfo(tensor.type.read_as, tensor.shape)).status());
  const int64_t data_size = ElementCount(tensor.shape) * tensor.type.size;
  if (data_size > file_size - data_offset) {
    return Truncated(
        absl::StrCat(tensor.type.name, " ", FormatShape(tensor.shape)),
        data_size, file_size - data_offset);
  }
  return tensor;
}

absl::StatusOr<std::unique_ptr<TensorSource>> OpenNpy(const InputFile& input) {
  POSENC_ASSIGN_OR_RETURN(const std::string start,
                          input.ReadStart(kMaxNpyHeaderBytes));
  const absl::StatusOr<StoredTensor> tensor = ParseNpyHeader(start, input.size);
  POSENC_RETURN_IF_ERROR(input.WithFileName(tensor.status()));
  return OpenStoredTensor(input.file, *tensor);
}

absl::StatusOr<std::string> BuildNpyHeader(const v1::TensorInfo& info) {
  POSENC_RETURN_IF_ERROR(ByteSize(info).status());
  if (info.dtype() == v1::DTYPE_BFLOAT16) {
    return InvalidArgument(
        ".npy cannot hold bfloat16; write a .safetensors file instead");
  }
  if (info.shape_size() > kMaxAxes) {
    return InvalidArgument(".npy cannot hold ", info.shape_size(),
                           " axes; write a .safetensors file instead");
  }
  std::string dict = absl::StrCat(
      "{'descr': '<",
      FindStoredType(&StoredType::name, DtypeName(info.dtype()))->npy_code,
      "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(info.shape(), ", "), info.shape_size() == 1 ? "," : "",
      "), }");
  constexpr size_t kDictOffset = 10;
  constexpr size_t kAlignment = 64;
  dict.append(kAlignment - 1 - (kDictOffset + dict.size()) % kAlignment, ' ');
  dict += '\n';
  return absl::StrCat(kNpyMagic, absl::string_view("\1\0", 2),
                      EncodeLength(dict.size(), 2), dict);
}

}  // namespace posenc
