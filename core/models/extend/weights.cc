#include "core/models/extend/weights.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/checked_spec.h"
#include "core/formats/safetensors.h"
#include "core/formats/stored_tensor.h"
#include "core/numerics/resample/resample.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::models {
namespace {

constexpr int64_t kPieceBytes = 4 * kMiB;

bool HasName(const v1::TensorEdit& edit, const std::string& name) {
  return absl::EndsWith("." + name, "." + edit.name());
}

const v1::TensorEdit* FindEdit(const v1::PlanExtensionResponse& plan,
                               const std::string& name,
                               const std::vector<int64_t>& shape) {
  const auto fits = [](int64_t wanted, int64_t length) {
    return length > 0 && (wanted == 0 || wanted == length);
  };
  for (const v1::TensorEdit& edit : plan.tensors()) {
    if (HasName(edit, name) && absl::c_equal(edit.shape(), shape, fits)) {
      return &edit;
    }
  }
  return nullptr;
}

// Whether a tensor that the plan does not list seems to follow the length.
bool LooksLikeTable(const v1::PlanExtensionResponse& plan,
                    const std::string& name,
                    const std::vector<int64_t>& shape) {
  return absl::StrContains(name, "position_embeddings") && shape.size() == 2 &&
         absl::c_any_of(plan.tensors(), [&](const v1::TensorEdit& edit) {
           return edit.has_interpolation() && edit.shape(0) == shape[0] &&
                  !HasName(edit, name);
         });
}

// The first rows of a tensor, as a table.
class FirstRows : public TensorSource {
 public:
  FirstRows(TensorSource& source, int64_t rows)
      : source_(source),
        info_(MakeTensorInfo(source.info().dtype(),
                             {rows, *source.info().shape().rbegin()})) {}

  const v1::TensorInfo& info() const override { return info_; }
  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    return source_.Read(offset, out);
  }

 private:
  TensorSource& source_;
  v1::TensorInfo info_;
};

// The type of a tensor that is to change. It must be one that posenc writes.
absl::StatusOr<v1::Dtype> DtypeOf(const SafetensorsEntry& entry,
                                  const v1::TensorEdit& edit) {
  const auto type = FindStoredType(&StoredType::safetensors_code, entry.dtype);
  const bool holds_integers = edit.counts_up() || HoldsIndices(edit.spec());
  if (type && type->name == DtypeName(type->read_as) &&
      (holds_integers || IsFloat(type->read_as))) {
    return type->read_as;
  }
  return InvalidArgument("the tensor ", Quote(entry.name), " is quantised (",
                         Printable(entry.dtype),
                         "); extend the model before it is quantised");
}

// Writes the new values of one tensor.
struct TensorWriter {
  using Fill =
      std::function<absl::Status(int64_t first, int64_t count, std::byte* out)>;

  absl::Status WriteRows(int64_t rows, int64_t width, const Fill& fill) const {
    const int64_t row_bytes = width * DtypeSize(dtype);
    const int64_t step = std::max<int64_t>(1, kPieceBytes / row_bytes);
    std::vector<std::byte> piece;
    for (int64_t first = 0; first < rows; first += step) {
      POSENC_RETURN_IF_ERROR(folder.CheckStop());
      const int64_t count = std::min(step, rows - first);
      piece.resize(count * row_bytes);
      POSENC_RETURN_IF_ERROR(fill(first, count, piece.data()));
      POSENC_RETURN_IF_ERROR(out.WriteAt(at + first * row_bytes, piece));
    }
    return absl::OkStatus();
  }

  absl::Status Interpolate(const v1::Interpolation& how) const {
    const v1::Resampling& to = how.resampling();
    POSENC_ASSIGN_OR_RETURN(
        const Resampler resampler,
        Resampler::Create(
            {.from = {how.shape().begin(), how.shape().end()},
             .to = {to.shape().begin(), to.shape().end()},
             .kept_rows = how.first_rows(),
             .cubic = to.filter() == v1::RESAMPLING_FILTER_BICUBIC,
             .antialias = to.antialias()}));
    POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<TensorSource> tensor,
                            file.OpenTensor(old.name));
    FirstRows table(*tensor, resampler.source_rows());
    POSENC_RETURN_IF_ERROR(
        WriteRows(resampler.result_rows(), old.shape.back(),
                  [&](int64_t first, int64_t count, std::byte* rows) {
                    return resampler.Fill(table, first, count, dtype, rows);
                  }));
    const int64_t row_bytes = old.shape.back() * DtypeSize(dtype);
    const int64_t last_bytes = how.last_rows() * row_bytes;
    return folder.CopyBytes(
        file.file(), file.data_offset() + old.end - last_bytes, last_bytes, out,
        at + resampler.result_rows() * row_bytes);
  }

  absl::Status Compute(const v1::EncodingSpec& spec) const {
    POSENC_ASSIGN_OR_RETURN(const CheckedSpec checked,
                            CheckedSpec::Create(spec));
    POSENC_RETURN_IF_ERROR(checked.ChooseDtype(dtype).status());
    POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<Encoding> encoding,
                            checked.Plan());
    const int64_t width = ElementCount(checked.signature().row_shape);
    return WriteRows(values / width, width,
                     [&](int64_t first, int64_t count, std::byte* rows) {
                       return encoding->FillRange(first, count, dtype, rows);
                     });
  }

  absl::Status Write(const v1::TensorEdit& edit) const {
    if (edit.has_interpolation()) return Interpolate(edit.interpolation());
    if (edit.has_spec()) return Compute(edit.spec());
    return WriteRows(
        values, 1, [&](int64_t first, int64_t count, std::byte* rows) {
          for (int64_t i = 0; i < count; ++i) {
            StoreElement(dtype, first + i, rows + i * DtypeSize(dtype));
          }
          return absl::OkStatus();
        });
  }

  const SafetensorsFile& file;
  const SafetensorsEntry& old;
  v1::Dtype dtype;
  int64_t values;  // How many it will have.
  const NewFolder& folder;
  File& out;
  int64_t at;
};

// The entries of the new file, in the same order.
absl::StatusOr<std::vector<SafetensorsEntry>> LayOut(
    const v1::PlanExtensionResponse& plan, const SafetensorsFile& file,
    int64_t free_bytes) {
  std::vector<SafetensorsEntry> entries = file.entries();
  int64_t end = 0;
  for (SafetensorsEntry& entry : entries) {
    int64_t size = entry.end - entry.begin;
    if (const v1::TensorEdit* edit = FindEdit(plan, entry.name, entry.shape)) {
      POSENC_ASSIGN_OR_RETURN(const v1::Dtype dtype, DtypeOf(entry, *edit));
      for (int i = 0; i < edit->new_shape_size(); ++i) {
        if (edit->new_shape(i) > 0) entry.shape.at(i) = edit->new_shape(i);
      }
      POSENC_ASSIGN_OR_RETURN(size,
                              ByteSize(MakeTensorInfo(dtype, entry.shape)));
      if (size > free_bytes) {
        return absl::ResourceExhaustedError(absl::StrCat(
            "the tensor ", Quote(entry.name), " would take ", FormatBytes(size),
            ", but the disk has ", FormatBytes(free_bytes), " free"));
      }
    }
    entry.begin = end;
    end += size;
    entry.end = end;
  }
  return entries;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> CheckWeights(
    const v1::PlanExtensionResponse& plan, Checkpoint& checkpoint) {
  std::vector<std::string> changed;
  std::map<const v1::TensorEdit*, std::string> interpolated;
  for (const std::string& name : checkpoint.Names()) {
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> shape,
                            checkpoint.ShapeOf(name));
    const v1::TensorEdit* const edit = FindEdit(plan, name, shape);
    if (edit == nullptr && LooksLikeTable(plan, name, shape)) {
      return InvalidArgument(
          "the tensor ", Quote(name),
          " has a row for each position too, and no way to resize it is known");
    }
    if (edit == nullptr) continue;
    changed.push_back(name);
    if (!edit->has_interpolation()) continue;
    // Each layer has biases of its own, but a second table is another model's.
    if (const auto [first, is_new] = interpolated.emplace(edit, name);
        !is_new && !absl::StrContains(name, "bias")) {
      return InvalidArgument(
          "both ", Quote(first->second), " and ", Quote(name),
          " could be the position table; extend each model by itself");
    }
  }
  const auto wanted = absl::c_find_if(plan.tensors(), [](const auto& edit) {
    return edit.has_interpolation();
  });
  if (wanted == plan.tensors().end() || !interpolated.empty()) return changed;
  for (const std::string& name : checkpoint.Names()) {
    if (!HasName(*wanted, name)) continue;
    return InvalidArgument(
        "the tensor ", Quote(name), " is ",
        FormatShape(*checkpoint.ShapeOf(name)), ", but the config gives ",
        FormatShape(wanted->shape()),
        "; if it is quantised, extend the model before that");
  }
  return InvalidArgument(Quote(checkpoint.path().string()), " has no tensor ",
                         wanted->name(),
                         "; if it is quantised or has other names, extend the "
                         "model that it came from");
}

absl::StatusOr<Growth> WriteWeights(const v1::PlanExtensionResponse& plan,
                                    const std::filesystem::path& source,
                                    const NewFolder& folder) {
  POSENC_ASSIGN_OR_RETURN(const SafetensorsFile file,
                          SafetensorsFile::Open(source));
  Growth growth;
  if (absl::c_none_of(file.entries(), [&](const auto& entry) {
        return FindEdit(plan, entry.name, entry.shape);
      })) {
    POSENC_RETURN_IF_ERROR(folder.AddCopy(source.filename(), source));
    return growth;
  }
  std::error_code ignored;
  const uintmax_t free_bytes =
      std::filesystem::space(folder.path().parent_path() / ".", ignored)
          .available;
  POSENC_ASSIGN_OR_RETURN(
      const std::vector<SafetensorsEntry> entries,
      LayOut(plan, file, std::min<uintmax_t>(free_bytes, kGiB * kMiB)));
  POSENC_ASSIGN_OR_RETURN(const std::string header,
                          EncodeSafetensorsHeader(entries, file.metadata()));
  POSENC_ASSIGN_OR_RETURN(File out, folder.AddFile(source.filename()));
  POSENC_RETURN_IF_ERROR(out.WriteAt(0, AsBytes(header)));
  for (size_t i = 0; i < entries.size(); ++i) {
    const SafetensorsEntry& old = file.entries()[i];
    const int64_t at = std::ssize(header) + entries[i].begin;
    const v1::TensorEdit* const edit = FindEdit(plan, old.name, old.shape);
    if (edit == nullptr) {
      POSENC_RETURN_IF_ERROR(folder.CopyBytes(file.file(),
                                              file.data_offset() + old.begin,
                                              old.end - old.begin, out, at));
      continue;
    }
    const TensorWriter writer = {
        file, old, *DtypeOf(old, *edit), ElementCount(entries[i].shape), folder,
        out,  at};
    POSENC_RETURN_IF_ERROR(writer.Write(*edit));
    if (IsFloat(writer.dtype)) {
      growth.parameters += writer.values - ElementCount(old.shape);
    }
  }
  growth.bytes = entries.back().end - file.entries().back().end;
  return growth;
}

}  // namespace posenc::models
