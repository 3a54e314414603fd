// The target of GGUF files.

#include "core/formats/gguf.h"
#include "core/models/resolve.h"
#include "tests/fuzz/target.h"
#include "tests/support/gguf_bytes.h"

namespace posenc::fuzz {
namespace {

bool RunGguf(const std::string& input) {
  File file =
      Required(File::CreateScratch("the input", std::ssize(input)), "it fits");
  RequireOk(file.WriteAt(0, AsBytes(input)), "it can be written");
  const absl::StatusOr<nlohmann::json> metadata = ReadGgufMetadata(file);
  if (!Accepted(metadata.status())) return false;
  v1::ResolveModelRequest request;
  request.set_config_json(
      metadata->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  request.set_describe(true);
  Accepted(ResolveModel(request).status());
  return true;
}

std::vector<std::string> GgufSeeds() {
  std::vector<std::string> seeds;
  for (const char* key :
       {"rope.scaling.factor", "rope.scaling.attn_factor", "rope.scale_linear",
        "attention.key_length", "rope.dimension_count", "context_length"}) {
    GgufBytes llama = GgufBytes::TinyLlama();
    llama.AddKey(std::string{"llama."} + key, 4, GgufBytes::Raw<uint32_t>(4));
    seeds.push_back(llama.Build());
    llama.AddTensor("rope_freqs.weight", {1, 8});
    seeds.push_back(llama.Build());
  }
  return seeds;
}

}  // namespace

Target GgufTarget() {
  return {"gguf",
          RunGguf,
          GgufSeeds,
          {"general.alignment", "llama.rope.scaling.type", "yarn",
           "rope_factors_long.weight"}};
}

}  // namespace posenc::fuzz
