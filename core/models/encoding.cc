#include "core/models/encoding.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "core/encodings/checked_spec.h"
#include "core/models/rotary.h"
#include "core/models/spec_template.h"

namespace posenc::models {
namespace {

// A tensor's size is a courtesy, so a key that does not give it refuses
// nothing.
void AddTensor(const Model& model, const Json& listed) {
  v1::PositionTensor& tensor = *model.answer().response().add_tensors();
  tensor.set_name(TextField(listed, "name"));
  tensor.set_kind(KindOf(listed));
  Answer scratch;
  const Model quiet = model.ReportingTo(scratch);
  const auto is_length = [](const Json& x) { return kLengths.Contains(x); };
  if (const Json shape = quiet.Value(Field(listed, "shape"));
      absl::c_all_of(shape, is_length)) {
    for (const Json& length : shape) tensor.add_shape(length.get<int64_t>());
  }
  if (const Json row = quiet.Value(Field(listed, "first_row"));
      Range{0, kMaxPosition}.Contains(row)) {
    tensor.set_first_row(row.get<int64_t>());
  }
}

std::string KindInWords(v1::EncodingKind kind) {
  switch (kind) {
    case v1::ENCODING_KIND_NONE:
      return "no position encoding";
    case v1::ENCODING_KIND_LEARNED:
      return "a learned position table";
    case v1::ENCODING_KIND_RELATIVE:
      return "learned terms for relative positions in its attention";
    case v1::ENCODING_KIND_CONVOLUTIONAL:
      return "a learned convolution over neighbouring tokens";
    case v1::ENCODING_KIND_ROTARY:
      return "RoPE, in a form that no spec gives";
    case v1::ENCODING_KIND_ALIBI:
      return "ALiBi, in a form that no spec gives";
    default:
      return "sinusoids, in a form that the catalog has no spec for";
  }
}

// Says what a model without a spec has, and what one with a spec has besides.
void Summarize(const Model& model) {
  v1::ResolveModelResponse& response = model.answer().response();
  if (!response.has_spec()) {
    response.set_summary(
        absl::StrCat(model.type(), " has ", KindInWords(response.kind()), "."));
  }
  for (const v1::PositionTensor& tensor : response.tensors()) {
    if (tensor.kind() == response.kind()) continue;
    model.answer().Note("The model also has ", KindInWords(tensor.kind()), ".");
  }
}

// transformers 4 and remote code let this key replace a learned table.
void RefuseOtherEmbeddingType(const Model& model) {
  constexpr char kName[] = "position_embedding_type";
  if (!absl::c_linear_search(model.config().UnreadNames(), kName)) return;
  const Key type = model.config()[kName];
  if (!type.present() || type.Says("absolute") || type.Says("learned")) return;
  model.answer().Refuse(type.Stated(), ", which is not known for ",
                        model.type(), "; ", kByHand);
}

void ResolveSpec(const Model& model, const Json& encoding) {
  v1::ResolveModelResponse& response = model.answer().response();
  v1::EncodingSpec spec;
  if (encoding.contains("rotary")) {
    *spec.mutable_rotary() = ResolveRotary(model, encoding);
  } else {
    FillIn(model, Field(encoding, "spec"), spec);
  }
  if (spec.family_case() == v1::EncodingSpec::FAMILY_NOT_SET) return;
  *response.mutable_spec() = spec;
  if (!model.answer().status().ok()) return;
  const absl::Status status = CheckedSpec::Create(WithLength(spec, 1)).status();
  if (status.ok()) return;
  model.answer().Refuse(
      model.Stated({Field(encoding, "spec"), Field(encoding, "rotary")}),
      ", which gives no valid encoding: ", status.message());
}

}  // namespace

void ResolveEncoding(const Model& model, const Json& encoding) {
  Answer& answer = model.answer();
  v1::ResolveModelResponse& response = answer.response();
  for (const auto& [condition, reason] : Field(encoding, "requires").items()) {
    if (model.Holds(condition)) continue;
    answer.Refuse(model.Stated(condition), ", but ", reason.get<std::string>());
  }
  answer.source() = {model.type(), model.config().path(),
                     Field(model.entry(), "aliases"),
                     Field(model.entry(), "defaults"), encoding};
  response.set_kind(KindOf(encoding));
  if (response.kind() == v1::ENCODING_KIND_LEARNED) {
    RefuseOtherEmbeddingType(model);
  }
  ResolveSpec(model, encoding);
  for (const Json& tensor : Field(encoding, "tensors")) {
    AddTensor(model, tensor);
  }
  Summarize(model);

  const auto given = [&](const char* name) {
    return !model.Value(Field(encoding, name)).is_null();
  };
  if (given("softmax_scale")) {
    response.set_softmax_scale(
        model.Real(encoding["softmax_scale"], kFactors, "the softmax scale") *
        SoftmaxFactor(encoding, response.spec().rotary()));
  }
  if (given("embedding_scale")) {
    response.set_embedding_scale(model.Real(encoding["embedding_scale"],
                                            kFactors, "the embedding scale"));
  }
  if (given("max_length")) {
    response.set_max_length(
        model.Integer(encoding["max_length"], kLengths, "the length"));
  }
  if (given("merge_size")) {
    response.set_merge_size(
        model.Integer(encoding["merge_size"], kWidths, "the merge size"));
  }
  if (response.merge_size() > 1) {
    answer.Note(
        "The model takes its patches in merge order. With --grid, add --merge ",
        response.merge_size(), ".");
  }
  for (const Json& note : Field(encoding, "notes")) {
    answer.Note(note.get<std::string>());
  }
  for (const auto& [condition, note] : Field(encoding, "notes_if").items()) {
    if (model.Holds(condition)) answer.Note(note.get<std::string>());
  }
}

}  // namespace posenc::models
