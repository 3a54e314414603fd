// The call Embed.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "core/encodings/cache/table.h"
#include "core/engine/calls/calls.h"
#include "core/engine/calls/exchange_job.h"
#include "core/engine/calls/result.h"
#include "core/engine/calls/token_reader.h"
#include "core/formats/sha256.h"
#include "core/numerics/apply/apply.h"
#include "core/store/stored_version.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// The tables that a header names, each at a fixed version.
struct Sources {
  static absl::StatusOr<Sources> Find(const Store* store,
                                      const v1::EmbedHeader& header) {
    v1::EncodingSpec spec;
    v1::LearnedSpec& learned = *spec.mutable_learned();
    learned.set_name(header.vocabulary().name());
    learned.set_version(header.vocabulary().version());
    learned.set_digest(header.vocabulary().digest());
    learned.set_raw_tensor(v1::TENSOR_ROLE_TOKEN);
    absl::StatusOr<CheckedSpec> tokens = CheckedSpec::Create(spec, store);
    if (!tokens.ok()) {
      return absl::Status(
          tokens.status().code(),
          absl::StrReplaceAll(tokens.status().message(),
                              {{"spec.learned", "vocabulary"}}));
    }
    POSENC_ASSIGN_OR_RETURN(CheckedSpec positions,
                            FindPositions(store, header, tokens->stored()));
    Sources sources = {*std::move(tokens), std::move(positions)};
    POSENC_RETURN_IF_ERROR(sources.CheckAdditive());

    const bool shared = sources.vocabulary().rules().types_index_tokens();
    if (shared && header.has_token_types()) sources.types = sources.tokens;
    if (!shared && sources.vocabulary().Has(v1::TENSOR_ROLE_TOKEN_TYPE)) {
      POSENC_ASSIGN_OR_RETURN(
          sources.types, CheckedSpec::OfTensor(sources.tokens.stored(),
                                               v1::TENSOR_ROLE_TOKEN_TYPE));
    }
    return sources;
  }

  static absl::StatusOr<CheckedSpec> FindPositions(
      const Store* store, const v1::EmbedHeader& header,
      const std::shared_ptr<const StoredVersion>& vocabulary) {
    // "Latest" means one version, even if another is published meanwhile.
    const v1::LearnedSpec& learned = header.spec().learned();
    if (learned.name() == header.vocabulary().name() &&
        learned.version() == header.vocabulary().version()) {
      return CheckedSpec::Of(vocabulary, learned);
    }
    if (header.has_spec()) return CheckedSpec::Create(header.spec(), store);
    if (vocabulary->Has(v1::TENSOR_ROLE_POSITION)) {
      return CheckedSpec::Of(vocabulary);
    }
    return InvalidArgument("spec is not set, and ", vocabulary->label(),
                           " has no position tensor; give a spec, such as a "
                           "sinusoidal one of the vocabulary's width");
  }

  absl::Status CheckAdditive() const {
    const v1::EncodingSpec& spec = positions.normalized();
    if (!spec.has_learned() && !spec.has_sinusoidal() && !spec.has_grid()) {
      return InvalidArgument(
          "spec is applied inside attention, and not added to embeddings; use "
          "a learned, sinusoidal or grid one");
    }
    const int64_t spec_width = positions.signature().row_shape.front();
    if (spec_width == width()) return absl::OkStatus();
    return InvalidArgument(
        "the spec's width is ", spec_width, ", but that of the vocabulary ",
        vocabulary().label(), " is ", width(), "; make them equal");
  }

  const StoredVersion& vocabulary() const { return *tokens.stored(); }
  int64_t width() const { return tokens.signature().row_shape.front(); }

  // Null unless the positions are read by a stored version's rules.
  const v1::RowRules* position_rules() const {
    const v1::EncodingSpec& spec = positions.normalized();
    return spec.has_learned() &&
                   spec.learned().raw_tensor() == v1::TENSOR_ROLE_UNSPECIFIED
               ? &positions.stored()->rules()
               : nullptr;
  }

  TokenRules RulesFor(v1::Padding padding) const {
    const v1::RowRules* own = position_rules();
    const v1::RowRules& rules = own != nullptr ? *own : vocabulary().rules();
    return {.vocabulary = vocabulary().label(),
            .token_count = *tokens.signature().domain.length,
            .type_count = types ? *types->signature().domain.length : 0,
            .domain = positions.signature().domain,
            .skips_padding = padding == v1::PADDING_UNSPECIFIED
                                 ? own == nullptr || own->has_padding_row()
                                 : padding == v1::PADDING_SKIPPED,
            .padding_token_id = rules.has_padding_token_id()
                                    ? std::optional(rules.padding_token_id())
                                    : std::nullopt};
  }

  // What skipped padding gets in place of a position's row.
  absl::StatusOr<SharedBytes> PaddingRow(TableCache& cache,
                                         v1::Dtype dtype) const {
    if (positions.normalized().sinusoidal().has_padding_row()) {
      Buffer zeros(width() * DtypeSize(dtype));
      std::fill(zeros.span().begin(), zeros.span().end(), std::byte{0});
      return std::move(zeros).Share();
    }
    const v1::RowRules* rules = position_rules();
    const bool stored = rules != nullptr && rules->has_padding_row();
    POSENC_ASSIGN_OR_RETURN(
        const CheckedSpec spec,
        stored ? CheckedSpec::OfTensor(positions.stored(),
                                       v1::TENSOR_ROLE_POSITION)
               : positions);
    POSENC_ASSIGN_OR_RETURN(const Table table, Table::Open(cache, spec, dtype));
    return table.Compute({{stored ? 1.0 * rules->padding_row() : 0.0}});
  }

  CheckedSpec tokens;
  CheckedSpec positions;
  std::optional<CheckedSpec> types;
};

// Sums the rows of tokens.
class Summer {
 public:
  static absl::StatusOr<Summer> Create(TableCache& cache, Sources sources,
                                       const v1::EmbeddingsHeader& result) {
    const v1::Dtype dtype = result.tensor().dtype();
    POSENC_ASSIGN_OR_RETURN(Table tokens,
                            Table::Open(cache, sources.tokens, dtype));
    POSENC_ASSIGN_OR_RETURN(Table positions,
                            Table::Open(cache, sources.positions, dtype));
    Summer summer(cache, std::move(sources), std::move(tokens),
                  std::move(positions), result);
    if (summer.sources_.types.has_value()) {
      POSENC_ASSIGN_OR_RETURN(
          summer.types_, Table::Open(cache, *summer.sources_.types, dtype));
    }
    return summer;
  }

  int64_t row_bytes() const { return tokens_.row_bytes(); }
  int64_t memory_bytes() const { return positions_.extra_bytes(); }

  absl::StatusOr<SharedBytes> Sum(const Tokens& tokens) {
    std::vector<GatheredRows> terms(1);
    POSENC_ASSIGN_OR_RETURN(terms.front(), PositionRows(tokens));
    if (types_.has_value()) {
      POSENC_ASSIGN_OR_RETURN(GatheredRows rows,
                              types_->Gather(tokens.types, token_access_));
      const bool last = sources_.vocabulary().rules().types_index_tokens();
      terms.insert(last ? terms.end() : terms.begin(), std::move(rows));
    }
    POSENC_ASSIGN_OR_RETURN(Buffer sum, TokenRows(tokens.ids));
    double scale = scale_;
    for (const GatheredRows& term : terms) {
      Buffer next(sum.span().size());
      AddRows({dtype_, sources_.width(), std::exchange(scale, 1), sum.data(),
               term.rows},
              next.data());
      sum = std::move(next);
    }
    return std::move(sum).Share();
  }

 private:
  Summer(TableCache& cache, Sources sources, Table tokens, Table positions,
         const v1::EmbeddingsHeader& result)
      : cache_(&cache),
        sources_(std::move(sources)),
        tokens_(std::move(tokens)),
        positions_(std::move(positions)),
        dtype_(result.tensor().dtype()),
        scale_(result.scale()),
        token_access_(cache.AccessFor(
            *sources_.tokens.signature().domain.length * row_bytes())),
        position_access_(cache.AccessFor(
            result.tensor().shape(result.tensor().shape_size() - 2) *
            row_bytes())) {}

  absl::StatusOr<Buffer> TokenRows(const PositionList& ids) const {
    POSENC_ASSIGN_OR_RETURN(const GatheredRows gathered,
                            tokens_.Gather(ids, token_access_));
    Buffer rows(ids.size() * row_bytes());
    std::byte* out = rows.data();
    for (const std::byte* row : gathered.rows) {
      out = std::copy_n(row, row_bytes(), out);
    }
    return rows;
  }

  absl::StatusOr<GatheredRows> PositionRows(const Tokens& tokens) {
    GatheredRows gathered;
    if (tokens.positions.size() != 0) {
      POSENC_ASSIGN_OR_RETURN(
          gathered, positions_.Gather(tokens.positions, position_access_));
    }
    if (tokens.positions.size() == tokens.ids.size()) return gathered;

    if (padding_row_.size() == 0) {
      POSENC_ASSIGN_OR_RETURN(padding_row_,
                              sources_.PaddingRow(*cache_, dtype_));
    }
    const std::vector<const std::byte*> real = std::exchange(gathered.rows, {});
    auto next = real.begin();
    for (const bool is_padding : tokens.is_padding) {
      gathered.rows.push_back(is_padding ? padding_row_.data() : *next++);
    }
    return gathered;
  }

  TableCache* cache_;
  Sources sources_;
  Table tokens_;
  Table positions_;
  std::optional<Table> types_;
  SharedBytes padding_row_;  // Empty until it is needed.
  v1::Dtype dtype_;
  double scale_;
  Access token_access_;
  Access position_access_;
};

// The header of the answer, but for the tensor's shape and the padding.
absl::StatusOr<v1::EmbeddingsHeader> Declare(const v1::EmbedHeader& header,
                                             const Sources& sources) {
  const StoredVersion& vocabulary = sources.vocabulary();
  POSENC_ASSIGN_OR_RETURN(const v1::TensorInfo stored,
                          vocabulary.Find(v1::TENSOR_ROLE_TOKEN));
  POSENC_ASSIGN_OR_RETURN(
      const v1::Dtype dtype,
      sources.tokens.ChooseDtype(header.dtype() == v1::DTYPE_UNSPECIFIED
                                     ? stored.dtype()
                                     : header.dtype()));
  const v1::RowRules& rules = vocabulary.rules();
  const double usual_scale = rules.has_token_scale() ? rules.token_scale() : 1;

  v1::EmbeddingsHeader result;
  result.mutable_tensor()->set_dtype(dtype);
  *result.mutable_spec() = sources.positions.normalized();
  Sha256 both;
  both.Add(AsBytes(sources.positions.fingerprint()));
  both.Add(AsBytes(sources.tokens.fingerprint()));
  result.set_fingerprint(both.Finish());
  result.mutable_vocabulary()->set_name(vocabulary.info().name());
  result.mutable_vocabulary()->set_version(vocabulary.info().version());
  result.mutable_vocabulary()->set_digest(vocabulary.info().digest());
  result.set_scale(header.has_scale() ? header.scale() : usual_scale);
  POSENC_RETURN_IF_ERROR(CheckScale(result.scale()));
  return result;
}

// An Embed call once its header is accepted.
class Embedder {
 public:
  static absl::StatusOr<Embedder> Create(TableCache& cache,
                                         const v1::EmbedHeader& header,
                                         v1::EmbeddingsHeader& result) {
    POSENC_ASSIGN_OR_RETURN(Sources sources,
                            Sources::Find(cache.store(), header));
    POSENC_ASSIGN_OR_RETURN(result, Declare(header, sources));
    const TokenRules rules = sources.RulesFor(header.padding());
    POSENC_ASSIGN_OR_RETURN(TokenReader reader,
                            TokenReader::Create(header, rules));
    result.set_padding(rules.skips_padding ? v1::PADDING_SKIPPED
                                           : v1::PADDING_COUNTED);
    result.set_dropped_rows(reader.dropped_rows());
    for (const int64_t length : reader.result_shape()) {
      result.mutable_tensor()->add_shape(length);
    }
    result.mutable_tensor()->add_shape(sources.width());
    POSENC_RETURN_IF_ERROR(CheckResultSize(result.tensor()));
    if (header.has_resume()) {
      POSENC_RETURN_IF_ERROR(CheckResume(header.resume(), result.fingerprint(),
                                         reader.result_rows()));
      POSENC_RETURN_IF_ERROR(reader.StartAt(header.resume().first_row()));
    }
    POSENC_ASSIGN_OR_RETURN(Summer summer,
                            Summer::Create(cache, std::move(sources), result));
    return Embedder(std::move(reader), std::move(summer));
  }

  absl::Status Accept(const ScatteredBytes& bytes) {
    v1::EmbedRequest request;
    POSENC_RETURN_IF_ERROR(ParseRequest(bytes, request));
    return reader_.Accept(std::move(request));
  }

  bool has_unanswered_rows() const { return reader_.has_unread_tokens(); }
  absl::Status CheckComplete() const { return reader_.CheckComplete(); }
  int64_t memory_bytes() const { return summer_.memory_bytes(); }

  absl::StatusOr<Frame> AnswerSome() {
    POSENC_ASSIGN_OR_RETURN(const Tokens tokens,
                            reader_.Read(RowsPerChunk(summer_.row_bytes())));
    POSENC_ASSIGN_OR_RETURN(SharedBytes rows, summer_.Sum(tokens));
    return ChunkFrame(v1::EmbedResponse::kChunkFieldNumber, tokens.first_row,
                      CheckedBytes::Of(std::move(rows)));
  }

 private:
  Embedder(TokenReader reader, Summer summer)
      : reader_(std::move(reader)), summer_(std::move(summer)) {}

  TokenReader reader_;
  Summer summer_;
};

}  // namespace

std::unique_ptr<Job> NewEmbedJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<
      ExchangeJob<v1::EmbedRequest, v1::EmbedResponse, Embedder>>(cache);
}

}  // namespace posenc
