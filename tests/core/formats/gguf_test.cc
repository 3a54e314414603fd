#include "core/formats/gguf.h"

#include <filesystem>
#include <string>

#include "tests/support/gguf_bytes.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

class GgufTest : public testing::Test {
 protected:
  absl::StatusOr<nlohmann::json> Read(const std::string& bytes) const {
    return ReadGgufModel(dir.Write("model.gguf", bytes));
  }

  TempDir dir;
  GgufBytes file = GgufBytes::TinyLlama();
};

TEST_F(GgufTest, KeepsKeysAndRopeTensorsOnly) {
  file.AddKey("small", 3, GgufBytes::Raw<int16_t>(-2));
  file.AddKey("flags", 9,
              GgufBytes::Raw<uint32_t>(7) + GgufBytes::Raw<uint64_t>(2) +
                  std::string("\1\0", 2));
  file.AddTensor("token_embd.weight", {5, 5, 5});
  file.AddTensor("rope_freqs.weight", {1, 8});
  EXPECT_EQ(ValueOf(Read(file.Build())), nlohmann::json::parse(R"({
      "general.architecture": "llama", "llama.block_count": 2, "llama.embedding_length": 8,
      "llama.attention.head_count": 2, "llama.rope.freq_base": 100, "small": -2,
      "flags": [true, false], "rope_freqs.weight": [1, 8]})"));
}

TEST_F(GgufTest, EveryTruncationIsRefused) {
  file.AddTensor("token_embd.weight", {5, 5, 5});
  const std::string whole = file.Build();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(Read(whole.substr(0, size)),
                IsInvalid("model.gguf", "truncated"))
        << size;
  }
}

TEST_F(GgufTest, OtherVersionsAreNamed) {
  EXPECT_OK(Read(file.Build(2)));
  EXPECT_THAT(Read(file.Build(4)), IsInvalid("version 4", "update posenc"));
  EXPECT_THAT(Read(file.Build(3 << 24)), IsInvalid("big-endian"));
  EXPECT_THAT(Read("version https://git-lfs.github.com/spec/v1"),
              IsInvalid("does not begin"));
}

TEST_F(GgufTest, HugeCountsAreRefusedEvenInAHugeFile) {
  for (const uint32_t type : {6, 8}) {
    GgufBytes huge;
    huge.AddKey("list", 9,
                GgufBytes::Raw(type) + GgufBytes::Raw(uint64_t{1} << 32));
    const std::string path = dir.Write("sparse.gguf", huge.Build());
    std::filesystem::resize_file(path, int64_t{1} << 36);
    EXPECT_THAT(ReadGgufModel(path), IsInvalid("limit of 256 MiB"));
  }
  EXPECT_THAT(Read(file.Build().replace(8, 8, 8, '\xFF')),
              IsInvalid("tensors", "limit"));
}

TEST_F(GgufTest, AnyFileOfASplitModelGivesTheWhole) {
  GgufBytes second;
  for (GgufBytes* part : {&file, &second}) {
    part->AddKey("split.count", 2, GgufBytes::Raw<uint16_t>(2));
  }
  second.AddTensor("rope_freqs.weight", {1, 8});
  const std::string first = dir.Write("m-00001-of-00002.gguf", file.Build());
  EXPECT_THAT(ReadGgufModel(first),
              Fails(absl::StatusCode::kNotFound, "m-00002-of-00002.gguf"));
  for (const std::string& path :
       {dir.Write("m-00002-of-00002.gguf", second.Build()), first}) {
    const nlohmann::json metadata = ValueOf(ReadGgufModel(path));
    EXPECT_EQ(metadata["general.architecture"], "llama");
    EXPECT_EQ(metadata["rope_freqs.weight"][1], 8);
  }
  EXPECT_THAT(Read(file.Build()), IsInvalid("original names"));
}

}  // namespace
}  // namespace posenc
