#include "tests/fuzz/wire_seeds.h"

#include <cmath>
#include <cstdint>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/tensor/bytes.h"
#include "google/protobuf/text_format.h"
#include "tests/fuzz/messages.h"

namespace posenc::fuzz {
namespace {

using Calls = std::vector<SeedCall>;

template <typename T>
std::string ChunkText(const std::string& field, const std::vector<T>& values,
                      int first_row = 0) {
  return absl::StrCat(field, " {first_row: ", first_row, " data: '",
                      absl::CEscape(AsText(AsBytes(values))), "'} ");
}

// Rows of the paper's table of width 4.
std::vector<float> PaperRows(int first, int count) {
  std::vector<float> values;
  for (int position = first; position < first + count; ++position) {
    for (const double angle : {1.0 * position, 0.01 * position}) {
      values.push_back(static_cast<float>(std::sin(angle)));
      values.push_back(static_cast<float>(std::cos(angle)));
    }
  }
  return values;
}

void AddTableCalls(Calls& calls) {
  for (const v1::EncodingSpec& spec : SeedSpecs()) {
    std::string text;
    Require(google::protobuf::TextFormat::PrintToString(spec, &text),
            "a seed is printed");
    text = absl::StrCat("spec {", text, "} ");
    calls.push_back({"Describe", {text}});
    calls.push_back({"GetRows",
                     {text + "as_numbers: true positions {integers {values: "
                             "[0, 3, 1]}}"}});
  }
  calls.push_back(
      {"GetTable",
       {"spec {sinusoidal {dim: 6}} positions {reals {values: [0.5, "
        "-2]}} dtype: DTYPE_BFLOAT16"}});
  calls.push_back({"GetTable",
                   {"spec {learned {name: 'text' past_end: PAST_END_TRUNCATE}} "
                    "positions {range {start: 2 length: 9}}"}});
  calls.push_back(
      {"ResolveModel", {R"(config_json: '{"model_type": "llama"}')"}});
  calls.push_back(
      {"ResolveModel",
       {R"(config_json: '{"model_type": "smollm3"}' layer: 3 describe: true)"}});
  calls.push_back({"CompareModels",
                   {R"(model {config_json: '{"model_type": "llama"}'} )"
                    R"(against {config_json: '{"dim": 64, "n_heads": 2}'})"}});
  calls.push_back(
      {"PlanExtension",
       {R"(config_json: '{"model_type": "llama"}' length: 9000 plot: true)"}});
  calls.push_back(
      {"PlanExtension",
       {R"(config_json: '{"model_type": "vit"}' image_size: [32, 64])"}});
  calls.push_back({"ListModels", {""}});
  for (const char* question :
       {"similarity {integers {values: [0, 3, 1]}}",
        "scores {positions {range {length: 3}} query: [1, 0] key: [0, 2]}",
        "drift {ranges {start: 300 length: 2} want_rows: true}"}) {
    calls.push_back(
        {"Measure",
         {absl::StrCat("spec {rotary {head_dim: 2 pairing: PAIRING_HALF}} ",
                       question)}});
  }
}

void AddEncodeCalls(Calls& calls) {
  const std::string input = "input {dtype: DTYPE_FLOAT32 shape: [2, 2, 4]} ";
  const std::string rotary =
      "spec {rotary {head_dim: 4 pairing: PAIRING_HALF}}";
  for (const std::string& header : {
           rotary + "inverse: true sequence_starts {starts: [0, 7]}",
           std::string(
               "spec {sinusoidal {dim: 2}} mode: ENCODE_MODE_CONCAT "
               "seq_axis: 0 shared_positions {reals {values: [1, 2.5]}}"),
           std::string(
               "spec {learned {name: 'text' past_end: PAST_END_TRUNCATE}} "
               "scale: 2 shared_positions {range {start: 5 length: 2}}"),
       }) {
    calls.push_back({"Encode",
                     {absl::StrCat("header {", input, header, "}"),
                      ChunkText("chunk", PaperRows(0, 1)),
                      ChunkText("chunk", PaperRows(1, 3), 1)}});
  }
  calls.push_back({"Encode",
                   {"header {" + input + rotary +
                        "token_positions {dtype: DTYPE_INT64 shape: [4]}}",
                    ChunkText("chunk", PaperRows(0, 4)) +
                        ChunkText<int64_t>("positions", {0, 1, 5, 3})}});
}

void AddTokenCalls(Calls& calls) {
  const std::string ids = " {dtype: DTYPE_INT32 shape: [2, 2]} ";
  const std::vector<int32_t> bits = {0, 1, 1, 1};
  for (const char* rest :
       {"spec {learned {name: 'text'}} padding: PADDING_SKIPPED",
        "spec {sinusoidal {dim: 4}} scale: 2 sequence_starts: [0, 3]"}) {
    calls.push_back(
        {"Embed",
         {absl::StrCat("header {vocabulary {name: 'text'} tokens", ids, "mask",
                       ids, "token_types", ids, rest, "}"),
          ChunkText<int32_t>("tokens", {5, 0, 2, 1}) + ChunkText("mask", bits) +
              ChunkText("token_types", bits)}});
  }
  calls.push_back(
      {"BuildPositions",
       {"header {mask" + ids + "offsets: [3, 4]}", ChunkText("chunk", bits)}});
  calls.push_back(
      {"BuildPositions",
       {"header {segments {lengths: [4, 8]} shard {rank: 1 count: 2 "
        "zigzag: true} noise {seed: 1 max_offset: 9 jitter: 0.25}}"}});
  calls.push_back(
      {"BuildPositions",
       {"header {spans {spans {text_tokens: 2} spans {visual {frames: 2 "
        "height: 2 "
        "width: 3 seconds_per_frame: 0.5}} positions_per_second: 4}}"}});
}

void AddStoreCalls(Calls& calls) {
  calls.insert(
      calls.end(),
      {
          {"CreateTable", {"target {name: 'new'} rows: 3 normal {dim: 4}"}},
          {"CreateTable",
           {"target {name: 'text' if_latest: 1 rules {offset: 2 padding_row: 1 "
            "padding_token_id: 1}} rows: 5 spec {sinusoidal {dim: 4}}"}},
          {"PublishTable",
           {"header {target {name: 'text' request_id: 'a' source: 'b'} tensors "
            "{role: TENSOR_ROLE_TOKEN info {dtype: DTYPE_FLOAT32 shape: [2, "
            "4]}}}",
            "role: TENSOR_ROLE_TOKEN " + ChunkText("chunk", PaperRows(0, 2))}},
          {"ResizeTable",
           {"target {name: 'new'} from_name: 'image' resampling {shape: [3, 1] "
            "filter: RESAMPLING_FILTER_BICUBIC antialias: true}"}},
          {"GetVersion", {"name: 'text'"}},
          {"ListVersions", {"page_size: 1"}},
          {"DeleteVersion", {"name: 'image' version: 1"}},
      });
}

void AddDiagnoseCalls(Calls& calls) {
  const auto dump = [](const char* role, const char* shape) {
    return absl::StrCat("dumps {role: DUMP_ROLE_", role,
                        " info {dtype: DTYPE_FLOAT32 shape: ", shape, "}} ");
  };
  const auto rows = [](const char* role, const std::vector<float>& values) {
    return absl::StrCat("role: DUMP_ROLE_", role, " ",
                        ChunkText("chunk", values));
  };
  const std::string subject = dump("SUBJECT", "[12, 4]");
  const std::string paper = "spec {sinusoidal {dim: 4}} want_error_map: true ";
  const std::string rotary =
      "spec {rotary {head_dim: 4 pairing: PAIRING_INTERLEAVED}} ";
  const std::vector<float> table = PaperRows(0, 12);
  for (const std::string& spec :
       {std::string(), paper, paper + "positions {range {start: 1 length: 12}}",
        rotary, std::string("spec {alibi {heads: 4}}"),
        std::string(
            "spec {grid {axes {dim: 2 length: 3} axes {dim: 2 length: 4}}}"),
        std::string(
            "spec {learned {name: 'text' past_end: PAST_END_CLAMP}}")}) {
    calls.push_back({"Diagnose",
                     {absl::StrCat("header {", subject, spec, "}"),
                      rows("SUBJECT", table)}});
  }
  for (const char* role : {"AGAINST", "SUBJECT_SINES"}) {
    calls.push_back({"Diagnose",
                     {"header {" + subject + dump(role, "[12, 4]") + "}",
                      rows("SUBJECT", table), rows(role, PaperRows(1, 12))}});
  }

  // The table is both itself added to zeros, and (0, 1) rotated backwards.
  std::vector<float> units(table.size());
  for (size_t i = 1; i < units.size(); i += 2) units[i] = 1;
  for (const char* shape : {"[12, 4]", "[2, 6, 4]", "[1, 2, 6, 4]"}) {
    for (const std::string& spec : {std::string(), paper, rotary}) {
      calls.push_back(
          {"Diagnose",
           {absl::StrCat("header {", dump("SUBJECT", shape),
                         dump("BEFORE", shape), spec, "seq_axis: -2}"),
            rows("SUBJECT", table),
            rows("BEFORE",
                 spec == paper ? std::vector<float>(table.size()) : units)}});
    }
  }
  const std::string buckets = "spec {t5_buckets {stack: T5_STACK_ENCODER}} ";
  const auto add = [&](const std::string& header,
                       std::vector<std::string> chunks) {
    chunks.insert(chunks.begin(), "header {" + header + "}");
    calls.push_back({"Diagnose", std::move(chunks)});
  };
  for (const std::string& spec :
       {std::string(), buckets, std::string("spec {alibi {heads: 3}}"),
        std::string("spec {relative_index {window {shape: [2, 2]}}}")}) {
    add(dump("SUBJECT", "[3, 4, 4]") + spec, {rows("SUBJECT", table)});
  }
  add(dump("SUBJECT", "[4, 3, 4]") + dump("LEARNED_TABLE", "[12, 4]") + buckets,
      {rows("SUBJECT", table), rows("LEARNED_TABLE", table)});
  add(subject + dump("BEFORE", "[12, 4]") + dump("LEARNED_TABLE", "[12, 4]"),
      {rows("SUBJECT", table), rows("BEFORE", units),
       rows("LEARNED_TABLE", table)});
  add(subject + dump("BEFORE", "[12, 1]"),
      {rows("SUBJECT", table), rows("BEFORE", std::vector<float>(12, 1))});
  add(dump("SUBJECT", "[2]") + rotary, {rows("SUBJECT", {1, 0.02})});
  add(dump("SUBJECT", "[3, 4]") + dump("BEFORE", "[3, 4]") + rotary +
          "dumps {role: DUMP_ROLE_FROM_POSITIONS info {dtype: DTYPE_INT64 "
          "shape: 3}}",
      {rows("SUBJECT", PaperRows(0, 3)), rows("BEFORE", PaperRows(1, 3)),
       "role: DUMP_ROLE_FROM_POSITIONS " +
           ChunkText<int64_t>("chunk", {0, 1, 5})});
  calls.push_back({"Diagnose",
                   {"header {" + dump("SUBJECT", "[3, 4]") + paper +
                        "dumps {role: DUMP_ROLE_POSITIONS info {dtype: "
                        "DTYPE_INT64 shape: 3}}}",
                    rows("SUBJECT", PaperRows(0, 3)),
                    "role: DUMP_ROLE_POSITIONS " +
                        ChunkText<int64_t>("chunk", {0, 1, 5})}});
}

void AddPlotCalls(Calls& calls) {
  const std::string tensor = "tensor {dtype: DTYPE_FLOAT32 shape: [6, 4]} ";
  const std::string spec = "spec {sinusoidal {dim: 4}} ";
  const std::string small = "width: 128 height: 128 title: '<script>' ";
  for (const std::string& rest : {
           tensor + "tensor_name: '<script>'",
           tensor + "kind: PLOT_KIND_WAVES channels: [0, 3] limit: 2",
           tensor + "kind: PLOT_KIND_SIMILARITY positions {range {start: 3 "
                    "length: 6}}",
           tensor + spec + "kind: PLOT_KIND_OVERLAY scale: 2",
       }) {
    calls.push_back({"Plot",
                     {absl::StrCat("header {", small, rest, "}"),
                      ChunkText("chunk", PaperRows(0, 6))}});
  }
  for (const std::string& rest : {
           spec + "positions {range {length: 300}}",
           spec +
               "kind: PLOT_KIND_WAVES positions {reals {values: [0.5, 2, 9]}}",
           std::string(
               "kind: PLOT_KIND_SIMILARITY spec {learned {name: 'image'}}"),
           std::string(
               "kind: PLOT_KIND_ERROR diagnosis {verdict: VERDICT_FAULT "
               "summary: '<script>' findings {code: FINDING_CODE_MISMATCH "
               "message: '<script>' first_row: 1 first_channel: 0} "
               "error_map {rows: 2 channels: 2 rows_per_cell: 1 "
               "channels_per_cell: 1 errors: [0, 0, 1, 0.001]}}"),
       }) {
    calls.push_back({"Plot", {absl::StrCat("header {", small, rest, "}")}});
  }
}

}  // namespace

std::vector<SeedCall> SeedCalls() {
  Calls calls;
  AddTableCalls(calls);
  AddEncodeCalls(calls);
  AddTokenCalls(calls);
  AddStoreCalls(calls);
  AddDiagnoseCalls(calls);
  AddPlotCalls(calls);
  return calls;
}

}  // namespace posenc::fuzz
