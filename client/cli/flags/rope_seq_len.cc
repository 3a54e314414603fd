#include "client/cli/flags/rope_seq_len.h"

#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace posenc::cli {
namespace {

using google::protobuf::FieldDescriptor;

// Null if the spec has no scaling.
const FieldDescriptor* ScalingField(const v1::RotarySpec& rope) {
  return v1::RotarySpec::descriptor()->FindFieldByNumber(rope.scaling_case());
}

const FieldDescriptor* SeqLenField(const v1::RotarySpec& rope) {
  return ScalingField(rope)->message_type()->FindFieldByName("seq_len");
}

google::protobuf::Message& MutableScaling(v1::RotarySpec& rope) {
  return *v1::RotarySpec::GetReflection()->MutableMessage(&rope,
                                                          ScalingField(rope));
}

}  // namespace

bool TakesSeqLen(const v1::RotarySpec& rope) {
  return ScalingField(rope) != nullptr && SeqLenField(rope) != nullptr;
}

bool HasSeqLen(const v1::RotarySpec& rope) {
  const google::protobuf::Message& scaling =
      v1::RotarySpec::GetReflection()->GetMessage(rope, ScalingField(rope));
  return scaling.GetReflection()->HasField(scaling, SeqLenField(rope));
}

void SetSeqLen(v1::RotarySpec& rope, int64_t seq_len) {
  google::protobuf::Message& scaling = MutableScaling(rope);
  scaling.GetReflection()->SetInt64(&scaling, SeqLenField(rope), seq_len);
}

void ClearSeqLen(v1::RotarySpec& rope) {
  google::protobuf::Message& scaling = MutableScaling(rope);
  scaling.GetReflection()->ClearField(&scaling, SeqLenField(rope));
}

}  // namespace posenc::cli
