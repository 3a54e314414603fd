// Writes GGUF files for tests, from the format's specification.

#ifndef POSENC_TESTS_SUPPORT_GGUF_BYTES_H_
#define POSENC_TESTS_SUPPORT_GGUF_BYTES_H_

#include <cstdint>
#include <string>
#include <vector>

namespace posenc {

class GgufBytes {
 public:
  template <typename T>
  static std::string Raw(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
  }

  static std::string Text(const std::string& text) {
    return Raw<uint64_t>(text.size()) + text;
  }

  // Two layers, with heads of 4 channels and a base of 100.
  static GgufBytes TinyLlama() {
    GgufBytes file;
    file.AddKey("general.architecture", 8, Text("llama"));
    file.AddKey("llama.block_count", 4, Raw<uint32_t>(2));
    file.AddKey("llama.embedding_length", 10, Raw<uint64_t>(8));
    file.AddKey("llama.attention.head_count", 2, Raw<uint16_t>(2));
    file.AddKey("llama.rope.freq_base", 6, Raw<float>(100));
    file.AddKey("tokenizer.ggml.tokens", 9,
                Raw<uint32_t>(8) + Raw<uint64_t>(2) + Text("a") + Text("bc"));
    return file;
  }

  void AddKey(const std::string& name, uint32_t type,
              const std::string& value) {
    keys_ += Text(name) + Raw(type) + value;
    ++key_count_;
  }

  void AddTensor(const std::string& name, const std::vector<float>& values) {
    data_.resize(Aligned(data_.size()));
    tensors_ += Text(name) + Raw<uint32_t>(1) + Raw<uint64_t>(values.size()) +
                Raw<uint32_t>(0) + Raw<uint64_t>(data_.size());
    for (const float value : values) data_ += Raw(value);
    ++tensor_count_;
  }

  std::string Build(uint32_t version = 3) const {
    std::string header = "GGUF" + Raw(version) + Raw(tensor_count_) +
                         Raw(key_count_) + keys_ + tensors_;
    if (!data_.empty()) header.resize(Aligned(header.size()));
    return header + data_;
  }

 private:
  static size_t Aligned(size_t size) { return (size + 31) / 32 * 32; }

  std::string keys_;
  std::string tensors_;
  std::string data_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
};

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_GGUF_BYTES_H_
