#include "core/encodings/cache/table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/encodings/cache/block_memory.h"
#include "core/store/remote_wait.h"
#include "core/store/stored_version.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::StatusOr<Table> Table::Open(TableCache& cache, const CheckedSpec& spec,
                                  v1::Dtype dtype) {
  POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const Encoding> plan,
                          cache.GetPlan(spec));
  return Table(cache, spec, dtype, std::move(plan));
}

Table::Table(TableCache& cache, const CheckedSpec& spec, v1::Dtype dtype,
             std::shared_ptr<const Encoding> plan)
    : cache_(&cache),
      plan_(std::move(plan)),
      key_prefix_(absl::StrCat(spec.fingerprint(), "/", DtypeName(dtype), "/")),
      domain_(spec.signature().domain),
      dtype_(dtype),
      row_bytes_(ElementCount(spec.signature().row_shape) * DtypeSize(dtype)),
      block_rows_(RowsPerChunk(row_bytes_)),
      is_stored_(spec.signature().is_stored),
      is_remote_(is_stored_ && spec.stored()->is_remote()) {
  if (is_stored_ &&
      cache.AccessFor(*domain_.length * row_bytes_) == Access::kUsual) {
    was_loaded_ = std::make_shared<std::vector<std::atomic<bool>>>(
        BlockNumber(*domain_.length - 1) + 1);
  }
}

absl::StatusOr<CheckedBytes> Table::ReadRange(int64_t first, int64_t max_rows,
                                              Access access) const {
  POSENC_ASSIGN_OR_RETURN(Block block, GetBlock(BlockNumber(first), access));
  return RowsOf(std::move(block), first, RowsInRange(first, max_rows));
}

std::optional<Table> Table::OpenAtOnce(TableCache& cache,
                                       const CheckedSpec& spec,
                                       v1::Dtype dtype) {
  std::shared_ptr<const Encoding> plan = cache.FindPlan(spec);
  if (plan == nullptr) return std::nullopt;
  return Table(cache, spec, dtype, std::move(plan));
}

std::optional<CheckedBytes> Table::ReadRangeAtOnce(int64_t first,
                                                   int64_t max_rows,
                                                   Access access) const {
  const int64_t number = BlockNumber(first);
  const int64_t count = RowsInRange(first, max_rows);
  // Only a whole block has its checksum already.
  if (count < BlockEnd(number) - BlockStart(number) &&
      count * row_bytes_ > kMaxBytesAtOnce) {
    return std::nullopt;
  }
  std::optional<CheckedBytes> rows =
      cache_->FindBlock(BlockKey(number), access);
  if (!rows.has_value()) return std::nullopt;
  return RowsOf({BlockStart(number), *std::move(rows)}, first, count);
}

int64_t Table::RowsInRange(int64_t first, int64_t max_rows) const {
  return std::min(max_rows, BlockEnd(BlockNumber(first)) - first);
}

absl::StatusOr<SharedBytes> Table::Compute(
    const PositionList& positions) const {
  Buffer rows(positions.size() * row_bytes_);
  POSENC_RETURN_IF_ERROR(was_loaded_ != nullptr
                             ? CopyFromBlocks(positions, rows.data())
                             : plan_->FillAt(positions, dtype_, rows.data()));
  return std::move(rows).Share();
}

absl::StatusOr<GatheredRows> Table::Gather(const PositionList& positions,
                                           Access access) const {
  GatheredRows gathered;
  gathered.rows.reserve(positions.size());
  const std::vector<int64_t> numbers = BlocksToGatherFrom(positions);
  if (numbers.empty()) {
    POSENC_ASSIGN_OR_RETURN(SharedBytes rows, Compute(positions));
    for (int64_t i = 0; i < positions.size(); ++i) {
      gathered.rows.push_back(rows.data() + i * row_bytes_);
    }
    gathered.owners.push_back(std::move(rows));
    return gathered;
  }

  std::vector<int64_t> firsts;
  for (const int64_t number : numbers) {
    POSENC_ASSIGN_OR_RETURN(Block block, GetBlock(number, access));
    firsts.push_back(block.first);
    gathered.owners.push_back(std::move(block.rows.bytes));
  }
  for (const double coordinate : positions.coordinates) {
    const auto position = static_cast<int64_t>(coordinate);
    size_t i = firsts.size() - 1;
    while (firsts[i] > position) --i;
    gathered.rows.push_back(gathered.owners[i].data() +
                            (position - firsts[i]) * row_bytes_);
  }
  return gathered;
}

int64_t Table::extra_bytes() const {
  return std::max<int64_t>(0, plan_->bytes() - 2 * kChunkBytes);
}

int64_t Table::BlockNumber(int64_t position) const {
  return position / block_rows_ - (position % block_rows_ < 0 ? 1 : 0);
}

int64_t Table::BlockStart(int64_t number) const {
  return std::max(number * block_rows_, domain_.lowest());
}

int64_t Table::BlockEnd(int64_t number) const {
  return std::min((number + 1) * block_rows_, domain_.highest() + 1);
}

std::string Table::BlockKey(int64_t number) const {
  return absl::StrCat(key_prefix_, number);
}

CheckedBytes Table::RowsOf(Block block, int64_t first, int64_t count) const {
  const SharedBytes& bytes = block.rows.bytes;
  if (count * row_bytes_ == bytes.size()) return std::move(block.rows);
  return CheckedBytes::Of(
      bytes.Slice((first - block.first) * row_bytes_, count * row_bytes_));
}

absl::StatusOr<Table::Block> Table::GetBlock(int64_t number,
                                             Access access) const {
  const int64_t first = BlockStart(number);
  const int64_t end = BlockEnd(number);
  // Waiting for another call's build is then waiting for the bucket too.
  std::optional<RemoteWait> wait;
  if (is_remote_) {
    auto cached = cache_->FindBlock(BlockKey(number), access);
    if (cached.has_value()) return Block{first, *std::move(cached)};
    wait.emplace();
  }
  bool has_built = false;
  const auto build = [&]() -> absl::StatusOr<CheckedBytes> {
    has_built = true;
    const int64_t size = (end - first) * row_bytes_;
    const std::shared_ptr<std::byte> rows = NewBlockMemory(size);
    POSENC_RETURN_IF_ERROR(
        plan_->FillRange(first, end - first, dtype_, rows.get()));
    return CheckedBytes::Of({rows, ByteSpan(rows.get(), size)});
  };
  absl::StatusOr<CheckedBytes> rows =
      cache_->GetBlock(BlockKey(number), access, build);
  // The other call may have had less time than this one, or more. Reading the
  // block here gives either its rows or the bucket's own error.
  if (is_remote_ && !rows.ok() && !has_built) rows = build();
  POSENC_RETURN_IF_ERROR(rows.status());
  return Block{first, *std::move(rows)};
}

// A block that was evicted since this table loaded it would be evicted again.
// Its rows then cost less to read one by one.
absl::StatusOr<std::optional<CheckedBytes>> Table::FindOrLoadOnce(
    int64_t number) const {
  if ((*was_loaded_)[number].exchange(true)) {
    return cache_->FindBlock(BlockKey(number), Access::kUsual);
  }
  POSENC_ASSIGN_OR_RETURN(Block block, GetBlock(number, Access::kUsual));
  return std::move(block.rows);
}

absl::Status Table::CopyFromBlocks(const PositionList& positions,
                                   std::byte* out) const {
  // In ascending order, so that one block at a time is held.
  std::vector<std::pair<int64_t, std::byte*>> wanted;
  wanted.reserve(positions.size());
  for (const double position : positions.coordinates) {
    wanted.emplace_back(std::min<int64_t>(position, *domain_.length - 1),
                        out + wanted.size() * row_bytes_);
  }
  std::sort(wanted.begin(), wanted.end());
  int64_t number = -1;
  std::optional<CheckedBytes> block;
  for (const auto& [position, row] : wanted) {
    if (BlockNumber(position) != number) {
      number = BlockNumber(position);
      POSENC_ASSIGN_OR_RETURN(block, FindOrLoadOnce(number));
    }
    if (block.has_value()) {
      const int64_t offset = (position - BlockStart(number)) * row_bytes_;
      std::memcpy(row, block->bytes.data() + offset, row_bytes_);
    } else {
      POSENC_RETURN_IF_ERROR(
          plan_->FillAt({{static_cast<double>(position)}}, dtype_, row));
    }
  }
  return absl::OkStatus();
}

std::vector<int64_t> Table::BlocksToGatherFrom(
    const PositionList& positions) const {
  // Building this many costs about what computing one chunk of scattered rows
  // does.
  constexpr size_t kMaxBlocks = 4;
  if (is_stored_ || positions.axes != 1) return {};
  std::vector<int64_t> numbers;
  int64_t start = 0;  // Of the block that the last position was in.
  for (const double coordinate : positions.coordinates) {
    const auto position = static_cast<int64_t>(coordinate);
    if (position != coordinate) return {};
    if (!numbers.empty() && position >= start &&
        position < start + block_rows_) {
      continue;
    }
    const int64_t number = BlockNumber(position);
    start = number * block_rows_;
    if (std::count(numbers.begin(), numbers.end(), number) > 0) continue;
    if (numbers.size() == kMaxBlocks) return {};
    numbers.push_back(number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace posenc
