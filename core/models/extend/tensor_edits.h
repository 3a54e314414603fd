// Adds changes of tensors to a plan.

#ifndef POSENC_CORE_MODELS_EXTEND_TENSOR_EDITS_H_
#define POSENC_CORE_MODELS_EXTEND_TENSOR_EDITS_H_

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "posenc/v1/extension.pb.h"

namespace posenc::models {

inline v1::TensorEdit& AddTensorEdit(const std::string& name,
                                     absl::Span<const int64_t> shape,
                                     absl::Span<const int64_t> new_shape,
                                     v1::PlanExtensionResponse& plan) {
  for (v1::TensorEdit& edit : *plan.mutable_tensors()) {
    // Several parts of a model may list one tensor.
    if (edit.name() == name && absl::c_equal(edit.shape(), shape)) return edit;
  }
  v1::TensorEdit& edit = *plan.add_tensors();
  edit.set_name(name);
  edit.mutable_shape()->Assign(shape.begin(), shape.end());
  edit.mutable_new_shape()->Assign(new_shape.begin(), new_shape.end());
  return edit;
}

inline v1::Interpolation& Interpolate(absl::Span<const int64_t> from,
                                      absl::Span<const int64_t> to,
                                      v1::ResamplingFilter filter,
                                      v1::TensorEdit& edit) {
  v1::Interpolation& interpolation = *edit.mutable_interpolation();
  interpolation.mutable_shape()->Assign(from.begin(), from.end());
  interpolation.mutable_resampling()->mutable_shape()->Assign(to.begin(),
                                                              to.end());
  interpolation.mutable_resampling()->set_filter(filter);
  return interpolation;
}

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_TENSOR_EDITS_H_
