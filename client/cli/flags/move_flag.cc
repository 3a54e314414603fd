#include "client/cli/flags/move_flag.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "client/cpp/requests.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

// One coordinate. A single number stands for the same one on every axis.
double CoordinateOf(const v1::Positions& positions, int64_t index, int axis) {
  const int axes = AxesOf(positions);
  const int64_t at = index * axes + std::min(axis, axes - 1);
  if (positions.has_reals()) return positions.reals().values(at);
  if (positions.has_integers()) return positions.integers().values(at);
  return static_cast<double>(positions.range().start()) + index;
}

}  // namespace

void MoveFlag::AddTo(Command& command) {
  list_.AddTo(command, "from-positions", "LIST",
              "For cached RoPE keys: the positions that they are moved from");
}

SeqLenFinder MoveFlag::Cover(SeqLenFinder seq_len) const {
  if (!given()) return seq_len;
  return [this, seq_len = std::move(seq_len)]() -> absl::StatusOr<int64_t> {
    POSENC_ASSIGN_OR_RETURN(const int64_t length, seq_len());
    POSENC_ASSIGN_OR_RETURN(const double largest, list_.Largest());
    return std::max(
        length,
        static_cast<int64_t>(std::min<double>(kMaxPosition - 1, largest)) + 1);
  };
}

absl::StatusOr<v1::Positions> MoveFlag::Read(
    const v1::EncodingSpec& spec) const {
  if (!spec.has_rotary()) {
    return InvalidArgument(
        "--from-positions is for keys that RoPE rotated; give a RoPE encoding, "
        "such as --model");
  }
  POSENC_RETURN_IF_ERROR(list_.CheckSize(kMaxListLength, "a move"));
  const std::vector<int64_t> shape = list_.shape();
  const int axes = spec.rotary().axes().pairs_size();
  return list_.ReadPositions(shape.size() > 1 && shape.back() == axes ? axes
                                                                      : 1);
}

absl::Status MoveFlag::Move(const TokenLayout& layout, v1::EncodingSpec& spec,
                            EncodeOptions& options) const {
  if (options.inverse) {
    return InvalidArgument(
        "--from-positions already undoes the old rotation; leave out "
        "--inverse");
  }
  POSENC_ASSIGN_OR_RETURN(const v1::Positions from, Read(spec));
  const int64_t seq = layout.seq_length();
  const int64_t batch = layout.batch_size();
  const auto* const starts =
      std::get_if<v1::SequenceStarts>(&options.placement);
  const auto* const each = std::get_if<TokenPositions>(&options.placement);
  const auto* const shared = std::get_if<v1::Positions>(&options.placement);
  const v1::Positions counting = Range(seq);
  const v1::Positions& to = each != nullptr     ? each->positions
                            : shared != nullptr ? *shared
                                                : counting;
  for (const auto& [flag, count] :
       {std::pair("--from-positions", CountOf(from)),
        {"--length", CountOf(to)}}) {
    if (count == seq || count == batch * seq) continue;
    return InvalidArgument(flag, " gives ", count,
                           " positions, but the sequences have ", seq,
                           " tokens; give one for each step or for each token");
  }

  const bool is_shared =
      starts == nullptr && CountOf(from) == seq && CountOf(to) == seq;
  const int64_t count = is_shared ? seq : batch * seq;
  const int axes = std::max(AxesOf(from), AxesOf(to));
  v1::Positions moves = Reals({}, axes);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t step =
        is_shared || layout.batch_first() ? i % seq : i / batch;
    const double start =
        starts == nullptr
            ? 0
            : starts->starts(layout.batch_first() ? i / seq : i % batch);
    for (int axis = 0; axis < axes; ++axis) {
      moves.mutable_reals()->add_values(
          start + CoordinateOf(to, CountOf(to) == seq ? step : i, axis) -
          CoordinateOf(from, CountOf(from) == seq ? step : i, axis));
    }
  }
  if (is_shared) {
    options.placement = std::move(moves);
  } else {
    options.placement = TokenPositions{std::move(moves)};
  }
  spec.mutable_rotary()->set_amplitude(1);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<TensorSource>> MoveFlag::AsDump(
    const v1::EncodingSpec& spec) const {
  POSENC_ASSIGN_OR_RETURN(const v1::Positions from, Read(spec));
  const int axes = AxesOf(from);
  std::vector<double> values(CountOf(from) * axes);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = CoordinateOf(from, i / axes, i % axes);
  }
  return ListSourceOf(std::move(values), axes);
}

}  // namespace posenc::cli
