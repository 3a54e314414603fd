#include "core/models/compare.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/checked_spec.h"
#include "core/encodings/rope_scalings/rope_scaling.h"
#include "core/models/catalog.h"
#include "core/models/resolve.h"
#include "core/models/spec_template.h"

namespace posenc {
namespace models {
namespace {

using Described = v1::ResolveModelResponse;

// A few roundings to float32, in which converters compute and store values.
bool AreClose(double one, double other) {
  return std::abs(one - other) <=
         2e-6 * std::max(std::abs(one), std::abs(other)) + 1e-25;
}

std::string Lower(absl::string_view name, absl::string_view prefix) {
  return absl::AsciiStrToLower(absl::StripPrefix(name, prefix));
}

// Whether converting `source` to the format of `converted` permutes the
// weights.
bool IsPermutedCopy(const Described& converted, const Described& source) {
  const Json* const entry =
      FindEntry(converted.format(), converted.model_type());
  return entry != nullptr &&
         source.format() == v1::CONFIG_FORMAT_TRANSFORMERS &&
         Lists(Field(*entry, "permuted_from"), source.model_type());
}

std::string FrequenciesInWords(const v1::RotarySpec& spec) {
  if (spec.has_frequencies()) return "listed frequencies";
  return absl::StrCat("base ", FormatReal(spec.base()), " with ",
                      ScalingOf(spec).Label(spec));
}

// Sequence lengths on both sides of each point where a scaling changes.
std::set<int64_t> LengthsToCompare(const v1::RotarySpec& one,
                                   const v1::RotarySpec& other) {
  std::set<int64_t> lengths = {1};
  for (const v1::RotarySpec* spec : {&one, &other}) {
    const int64_t limit = std::max(spec->longrope().original_length(),
                                   spec->dynamic().max_length());
    lengths.insert(std::min(limit + 1, kMaxPosition));
    lengths.insert(std::min(2 * limit + 1, kMaxPosition));
  }
  return lengths;
}

class Comparison {
 public:
  Comparison(const Described& first, const Described& second)
      : first_(first), second_(second) {}

  absl::StatusOr<v1::CompareModelsResponse> Run(
      const v1::ResolveModelRequest& request) && {
    const bool has_specs = first_.has_spec() && second_.has_spec();
    const bool by_layer = !request.has_layer() || !has_specs;
    if (first_.kind() != second_.kind()) {
      Differ("The kind of encoding", KindName(first_.kind()),
             KindName(second_.kind()));
    } else if (by_layer && !first_.layers().empty() &&
               !second_.layers().empty()) {
      POSENC_RETURN_IF_ERROR(CompareLayers(request.layer_type()));
    } else if (has_specs) {
      if (by_layer) POSENC_RETURN_IF_ERROR(CheckLayersAreAlike());
      POSENC_RETURN_IF_ERROR(CompareSpecs(first_.spec(), second_.spec()));
    } else {
      POSENC_RETURN_IF_ERROR(CompareTensors());
    }
    place_.clear();
    if (first_.kind() == second_.kind()) CompareOtherFields();
    if (request.layer_type().empty()) NoteOtherParts();
    if (first_.has_max_length() && second_.has_max_length() &&
        first_.max_length() != second_.max_length()) {
      response_.add_notes(absl::StrCat(
          "The declared length is ", first_.max_length(), " in the first and ",
          second_.max_length(), " in the second."));
    }
    response_.set_same(response_.differences().empty());
    return std::move(response_);
  }

 private:
  static std::string KindName(v1::EncodingKind kind) {
    return Lower(v1::EncodingKind_Name(kind), "ENCODING_KIND_");
  }

  void Differ(absl::string_view what, const absl::AlphaNum& one,
              const absl::AlphaNum& other, absl::string_view more = "") {
    response_.add_differences(absl::StrCat(what, place_, " is ", one,
                                           " in the first and ", other,
                                           " in the second.", more));
  }

  void NoteOnce(const std::string& note) {
    if (!absl::c_linear_search(response_.notes(), note)) {
      response_.add_notes(note);
    }
  }

  void CompareNumbers(absl::string_view what, double one, double other) {
    if (!AreClose(one, other)) Differ(what, one, other);
  }

  void CompareOtherFields() {
    if (first_.has_softmax_scale() && second_.has_softmax_scale()) {
      CompareNumbers("The softmax scale", first_.softmax_scale(),
                     second_.softmax_scale());
    }
    if (first_.has_embedding_scale() && second_.has_embedding_scale()) {
      CompareNumbers("The embedding scale", first_.embedding_scale(),
                     second_.embedding_scale());
    }
    if (first_.format() != second_.format()) return;
    CompareNumbers("The merge size", first_.merge_size(), second_.merge_size());
    if (TensorKinds(first_) != TensorKinds(second_)) {
      Differ("The set of position tensors", TensorKinds(first_),
             TensorKinds(second_));
    }
  }

  static std::string TensorKinds(const Described& model) {
    std::set<std::string> kinds;
    for (const auto& tensor : model.tensors()) {
      kinds.insert(KindName(tensor.kind()));
    }
    return "{" + absl::StrJoin(kinds, ", ") + "}";
  }

  void NoteOtherParts() {
    std::vector<std::string> others;
    for (const std::string& name : first_.layer_types()) {
      if (!IsLayerType(name)) others.push_back(name);
    }
    if (others.empty()) return;
    NoteOnce(absl::StrCat(
        "Only the default part is compared. For another, set layer_type "
        "(--layer-type) to one of ",
        absl::StrJoin(others, ", "), "."));
  }

  // One spec can stand for a model only if all its layers have that spec.
  absl::Status CheckLayersAreAlike() const {
    for (const Described* model : {&first_, &second_}) {
      if (absl::c_all_of(model->layers(),
                         std::mem_fn(&v1::LayerGroup::has_spec))) {
        continue;
      }
      return InvalidArgument(
          "one config has layers without RoPE, and the other does not tell "
          "what its layers do; check its number of layers and its lists");
    }
    return absl::OkStatus();
  }

  // Compares the layers of one type, or all if `chosen` names none.
  absl::Status CompareLayers(absl::string_view chosen) {
    const absl::string_view type = chosen.substr(chosen.rfind('.') + 1);
    const auto groups_by_layer = [](const Described& model) {
      std::map<int, int> groups;
      for (int i = 0; i < model.layers_size(); ++i) {
        for (const int layer : model.layers(i).layers()) groups[layer] = i;
      }
      return groups;
    };
    const std::map<int, int> first = groups_by_layer(first_);
    const std::map<int, int> second = groups_by_layer(second_);
    if (first.size() != second.size()) {
      NoteOnce(absl::StrCat("The first has ", first.size(),
                            " layers and the second ", second.size(),
                            ". Only those that both have are compared."));
    }
    std::map<std::pair<int, int>, std::vector<int>> pairs;
    for (const auto& [layer, group] : first) {
      if (second.contains(layer)) {
        pairs[{group, second.at(layer)}].push_back(layer);
      }
    }
    for (const auto& [groups, layers] : pairs) {
      if (pairs.size() > 1) place_ = " of layers " + FormatNumbers(layers);
      const v1::LayerGroup& one = first_.layers(groups.first);
      const v1::LayerGroup& other = second_.layers(groups.second);
      if (IsLayerType(type) && one.layer_type() != type &&
          other.layer_type() != type) {
        continue;
      }
      if (one.has_spec() && other.has_spec()) {
        POSENC_RETURN_IF_ERROR(CompareSpecs(one.spec(), other.spec()));
      } else if (one.has_spec() != other.has_spec()) {
        Differ("The encoding", one.has_spec() ? "RoPE" : "absent",
               other.has_spec() ? "RoPE" : "absent");
      }
    }
    return absl::OkStatus();
  }

  absl::Status CompareTensors() {
    if (first_.kind() == v1::ENCODING_KIND_NONE) return absl::OkStatus();
    if (first_.tensors().empty() || second_.tensors().empty()) {
      return InvalidArgument(
          first_.has_spec() ? second_.summary() : first_.summary(),
          " There is no single spec to compare",
          first_.layer_types().empty() ? "" : "; set layer_type to one of ",
          absl::StrJoin(first_.layer_types(), ", "));
    }
    const auto sizes = [](const Described& model) {
      std::vector<int64_t> shape(model.tensors(0).shape().begin(),
                                 model.tensors(0).shape().end());
      std::erase(shape, 1);
      return absl::StrJoin(shape, " x ");
    };
    if (sizes(first_) != sizes(second_) && !sizes(first_).empty() &&
        !sizes(second_).empty()) {
      Differ("The size of the tensor", sizes(first_), sizes(second_));
    }
    const v1::PositionTensor& one = first_.tensors(0);
    const v1::PositionTensor& other = second_.tensors(0);
    if (one.has_first_row() && other.has_first_row()) {
      CompareNumbers("The first token's row", one.first_row(),
                     other.first_row());
    }
    if (sizes(first_).empty() || sizes(second_).empty()) {
      NoteOnce("The sizes of the tensors are not known, and not compared.");
    }
    NoteOnce("The learned values are not compared: they lie in the weights.");
    return absl::OkStatus();
  }

  absl::Status CompareSpecs(const v1::EncodingSpec& one,
                            const v1::EncodingSpec& other) {
    if (one.has_rotary() && other.has_rotary()) {
      return CompareRotary(one, other);
    }
    POSENC_ASSIGN_OR_RETURN(const CheckedSpec first,
                            CheckedSpec::Create(WithLength(one, 2)));
    POSENC_ASSIGN_OR_RETURN(const CheckedSpec second,
                            CheckedSpec::Create(WithLength(other, 2)));
    if (first.fingerprint() != second.fingerprint()) {
      response_.add_differences(absl::StrCat(
          "The first: ", first.Summary(), " The second: ", second.Summary()));
    }
    return absl::OkStatus();
  }

  void ComparePairings(v1::Pairing one, v1::Pairing other) {
    const std::string first = Lower(v1::Pairing_Name(one), "PAIRING_");
    const std::string second = Lower(v1::Pairing_Name(other), "PAIRING_");
    if (one == other) return;
    if (!IsPermutedCopy(first_, second_) && !IsPermutedCopy(second_, first_)) {
      return Differ("The pairing", first, second);
    }
    NoteOnce(
        absl::StrCat("The pairing is ", first, " in the first and ", second,
                     " in the second. The conversion changes it on purpose, "
                     "and permutes the query and key weights to match."));
  }

  absl::Status CompareRotary(const v1::EncodingSpec& one,
                             const v1::EncodingSpec& other) {
    const v1::RotarySpec& a = one.rotary();
    const v1::RotarySpec& b = other.rotary();
    ComparePairings(a.pairing(), b.pairing());
    CompareNumbers("The width of a head", a.head_dim(), b.head_dim());
    CompareNumbers("The first rotated channel", a.rotary_start(),
                   b.rotary_start());
    if (a.rotary_dim() != b.rotary_dim()) {
      Differ("The number of rotated channels", a.rotary_dim(), b.rotary_dim());
      return absl::OkStatus();
    }
    const int before = response_.differences_size();
    for (const int64_t length : LengthsToCompare(a, b)) {
      POSENC_ASSIGN_OR_RETURN(const auto first,
                              DescribeWaves(WithLength(one, length)));
      POSENC_ASSIGN_OR_RETURN(const auto second,
                              DescribeWaves(WithLength(other, length)));
      if (length > 1) absl::StrAppend(&place_, ", for ", length, " tokens,");
      CompareNumbers("The amplitude", first.amplitude(), second.amplitude());
      if (!absl::c_equal(first.pair_axes(), second.pair_axes())) {
        Differ("The list of each pair's axis",
               "[" + absl::StrJoin(first.pair_axes(), "") + "]",
               "[" + absl::StrJoin(second.pair_axes(), "") + "]");
      }
      CompareFrequencies(first, second, WithLength(one, length).rotary(),
                         WithLength(other, length).rotary());
      if (response_.differences_size() > before) break;
      place_.resize(std::min(place_.size(), place_.find(", for ")));
    }
    return absl::OkStatus();
  }

  void CompareFrequencies(const v1::WaveDescription& first,
                          const v1::WaveDescription& second,
                          const v1::RotarySpec& a, const v1::RotarySpec& b) {
    std::vector<int> differing;
    for (int i = 0; i < first.frequencies_size(); ++i) {
      if (!AreClose(first.frequencies(i), second.frequencies(i))) {
        differing.push_back(i);
      }
    }
    if (differing.empty()) return;
    const int last = differing.back();
    std::string more = absl::StrCat(
        " ", differing.size(), " of the ", first.frequencies_size(),
        " frequencies differ. The first has ", FrequenciesInWords(a),
        ", and the second has ", FrequenciesInWords(b), ".");
    const auto lost_divisors = [](const Described& model,
                                  const v1::RotarySpec& own,
                                  const v1::RotarySpec& source) {
      return model.format() == v1::CONFIG_FORMAT_GGUF &&
             !own.has_frequencies() && source.has_llama3();
    };
    if (lost_divisors(first_, a, b) || lost_divisors(second_, b, a)) {
      more +=
          " The GGUF file lacks the rope_freqs tensor, which holds Llama 3's "
          "scaling; convert the model again.";
    }
    Differ(absl::StrCat("The frequency of pair ", last),
           first.frequencies(last), second.frequencies(last), more);
  }

  const Described& first_;
  const Described& second_;
  std::string place_;  // Which layers, or which length, a difference is about.
  v1::CompareModelsResponse response_;
};

absl::StatusOr<Described> DescribeModel(v1::ResolveModelRequest request,
                                        absl::string_view field) {
  request.set_describe(true);
  absl::StatusOr<Described> resolved = ResolveModel(request);
  POSENC_RETURN_IF_ERROR(WithPrefix(field, resolved.status()));
  return resolved;
}

}  // namespace
}  // namespace models

absl::StatusOr<v1::CompareModelsResponse> CompareModels(
    const v1::CompareModelsRequest& request) {
  POSENC_ASSIGN_OR_RETURN(const auto first,
                          models::DescribeModel(request.model(), "model: "));
  POSENC_ASSIGN_OR_RETURN(
      const auto second, models::DescribeModel(request.against(), "against: "));
  return models::Comparison(first, second).Run(request.model());
}

}  // namespace posenc
