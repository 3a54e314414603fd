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
  GgufBytes llama = GgufBytes::TinyLlama();
  const std::string plain = llama.Build();
  llama.AddTensor("rope_freqs.weight", {1, 8});
  return {plain, llama.Build()};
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
