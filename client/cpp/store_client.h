// The C++ client of the store of learned tables. To read a table's rows, give
// Client::GetTable() a Learned() spec.
//
//   const StoreClient store(client);
//   v1::NewVersion target;
//   target.set_name("my-model");
//   store.Publish(target, {{v1::TENSOR_ROLE_POSITION, &source}});

#ifndef POSENC_CLIENT_CPP_STORE_CLIENT_H_
#define POSENC_CLIENT_CPP_STORE_CLIENT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cpp/client.h"
#include "core/tensor/stream.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

struct TensorToPublish {
  v1::TensorRole role;

  // Of the shape [rows, dim], after any leading axes of length 1. It is read
  // again if the call is repeated.
  TensorSource* source;
};

// Blocks, retries and reports as a Client does. A NewVersion with no
// `request_id` gets a random one, so that a retry adds no second version.
class StoreClient {
 public:
  // Shares the client's channel and options.
  explicit StoreClient(const Client& client) : endpoint_(client.endpoint()) {}

  absl::StatusOr<v1::TableVersion> Publish(
      v1::NewVersion target, absl::Span<const TensorToPublish> tensors) const;

  absl::StatusOr<v1::TableVersion> Create(v1::CreateTableRequest request) const;
  absl::StatusOr<v1::TableVersion> Resize(v1::ResizeTableRequest request) const;

  // Version 0 is the latest.
  absl::StatusOr<v1::TableVersion> Get(const std::string& name,
                                       int64_t version = 0) const;

  // Every version of one table, or of all, over as many pages as it takes.
  absl::StatusOr<std::vector<v1::TableVersion>> List(
      const std::string& name = "") const;

  absl::Status Delete(const std::string& name, int64_t version) const;

 private:
  Endpoint endpoint_;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_STORE_CLIENT_H_
