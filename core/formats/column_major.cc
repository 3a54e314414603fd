#include "core/formats/column_major.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/status.h"
#include "core/formats/io/file.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// One number per axis.
using Axes = std::vector<int64_t>;

Axes Reversed(const Axes& axes) { return {axes.rbegin(), axes.rend()}; }

// Steps `index` through `lengths` in row-major order. False after the last.
bool Advance(const Axes& lengths, Axes& index) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < lengths[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// A box-shaped part of a tensor.
struct Tile {
  Axes corner;
  Axes lengths;
};

// Tile lengths with runs of up to `run_length` elements in both orders. The
// leading axes make the runs of one, and the trailing axes those of the other.
Axes ChooseTileLengths(const Axes& shape, int64_t run_length) {
  Axes lengths(shape.size(), 1);
  int64_t leading_room = run_length;
  int64_t trailing_room = run_length;
  const auto grow = [&](size_t axis, int64_t& room) {
    const int64_t length = std::min(shape[axis], room);
    lengths[axis] = std::max(lengths[axis], length);
    room /= length;
  };
  for (size_t i = 0; i < shape.size(); ++i) {
    grow(i, leading_room);
    grow(shape.size() - 1 - i, trailing_room);
  }
  return lengths;
}

// Calls `visit` for each stretch of `tile` that is contiguous in a row-major
// tensor of `shape`, with its byte offset there and its part of `tile_bytes`.
absl::Status ForEachRun(
    const Axes& shape, const Tile& tile, MutableByteSpan tile_bytes,
    absl::FunctionRef<absl::Status(int64_t, MutableByteSpan)> visit) {
  const int64_t element_size = tile_bytes.size() / ElementCount(tile.lengths);
  Axes runs = tile.lengths;
  int64_t run_bytes = element_size;
  for (size_t axis = shape.size(); axis-- > 0;) {
    run_bytes *= std::exchange(runs[axis], 1);
    if (tile.lengths[axis] < shape[axis]) break;
  }
  Axes index(shape.size());
  do {
    int64_t first = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      first = first * shape[axis] + tile.corner[axis] + index[axis];
    }
    POSENC_RETURN_IF_ERROR(
        visit(first * element_size, tile_bytes.first(run_bytes)));
    tile_bytes.remove_prefix(run_bytes);
  } while (Advance(runs, index));
  return absl::OkStatus();
}

// Copies column-major `from` to row-major `to`, as one matrix transposition of
// the first and last axes for each index into those between them.
template <size_t kElementSize>
void Transpose(const Axes& shape, const std::byte* from, std::byte* to) {
  constexpr int64_t kBand = 8;  // Rows written together, to stay in the cache.
  const Axes middle(shape.begin() + 1, shape.end() - 1);
  const int64_t rows = shape.front();
  const int64_t columns = shape.back();
  const int64_t matrices = ElementCount(middle);
  Axes index(middle.size());
  for (int64_t to_matrix = 0; to_matrix < matrices; ++to_matrix) {
    int64_t from_matrix = 0;
    for (size_t axis = middle.size(); axis-- > 0;) {
      from_matrix = from_matrix * middle[axis] + index[axis];
    }
    for (int64_t band = 0; band < rows; band += kBand) {
      for (int64_t column = 0; column < columns; ++column) {
        for (int64_t row = band; row < std::min(band + kBand, rows); ++row) {
          const int64_t source = (column * matrices + from_matrix) * rows + row;
          const int64_t target =
              (row * matrices + to_matrix) * columns + column;
          std::memcpy(to + target * kElementSize, from + source * kElementSize,
                      kElementSize);
        }
      }
    }
    Advance(middle, index);
  }
}

class ColumnMajorSource : public TensorSource {
 public:
  // `shape` is that of `source` with at least two axes, none of them empty.
  ColumnMajorSource(std::unique_ptr<TensorSource> source, Axes shape,
                    std::string name, int64_t run_length)
      : source_(std::move(source)),
        shape_(std::move(shape)),
        name_(std::move(name)),
        run_length_(run_length) {}

  const v1::TensorInfo& info() const override { return source_->info(); }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    if (!reordered_) reordered_ = Reorder();
    POSENC_RETURN_IF_ERROR(*reordered_);
    if (scratch_) return scratch_->ReadAt(offset, out);
    std::copy_n(row_major_.data() + offset, out.size(), out.data());
    return absl::OkStatus();
  }

 private:
  absl::Status Reorder() {
    absl::Status status = ElementCount(shape_) <= run_length_ * run_length_
                              ? LoadTile({Axes(shape_.size()), shape_})
                              : FillScratch();
    column_major_ = std::vector<std::byte>();
    if (scratch_) row_major_ = std::vector<std::byte>();
    return status;
  }

  absl::Status FillScratch() {
    POSENC_ASSIGN_OR_RETURN(File scratch, File::CreateScratch(name_));
    const Axes lengths = ChooseTileLengths(shape_, run_length_);
    Axes counts;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      counts.push_back((shape_[axis] - 1) / lengths[axis] + 1);
    }
    Axes index(shape_.size());
    do {
      Tile tile;
      for (size_t axis = 0; axis < shape_.size(); ++axis) {
        const int64_t start = index[axis] * lengths[axis];
        tile.corner.push_back(start);
        tile.lengths.push_back(std::min(lengths[axis], shape_[axis] - start));
      }
      POSENC_RETURN_IF_ERROR(LoadTile(tile));
      POSENC_RETURN_IF_ERROR(ForEachRun(shape_, tile,
                                        AsMutableBytes(row_major_),
                                        [&](int64_t offset, ByteSpan run) {
                                          return scratch.WriteAt(offset, run);
                                        }));
    } while (Advance(counts, index));
    scratch_.emplace(std::move(scratch));
    return absl::OkStatus();
  }

  // Leaves `tile` in `row_major_`.
  absl::Status LoadTile(const Tile& tile) {
    const int64_t element_size = DtypeSize(info().dtype());
    column_major_.resize(ElementCount(tile.lengths) * element_size);
    row_major_.resize(column_major_.size());
    // Column-major order is row-major order with the axes reversed.
    POSENC_RETURN_IF_ERROR(ForEachRun(
        Reversed(shape_), {Reversed(tile.corner), Reversed(tile.lengths)},
        AsMutableBytes(column_major_),
        [&](int64_t offset, MutableByteSpan run) {
          return source_->Read(offset, run);
        }));
    const auto transpose = element_size == 2   ? Transpose<2>
                           : element_size == 4 ? Transpose<4>
                                               : Transpose<8>;
    transpose(tile.lengths, column_major_.data(), row_major_.data());
    return absl::OkStatus();
  }

  std::unique_ptr<TensorSource> source_;
  Axes shape_;
  std::string name_;
  int64_t run_length_;

  // After Reorder(), the tensor is in `scratch_`, or else in `row_major_`.
  std::optional<absl::Status> reordered_;
  std::optional<File> scratch_;
  std::vector<std::byte> row_major_;
  std::vector<std::byte> column_major_;
};

}  // namespace

std::unique_ptr<TensorSource> FromColumnMajor(
    std::unique_ptr<TensorSource> source, std::string name,
    int64_t run_length) {
  Axes shape(source->info().shape().begin(), source->info().shape().end());
  std::erase(shape, 1);  // An axis of length 1 does not affect the order.
  if (shape.size() < 2 || ElementCount(shape) == 0) return source;
  return std::make_unique<ColumnMajorSource>(
      std::move(source), std::move(shape), std::move(name), run_length);
}

}  // namespace posenc
