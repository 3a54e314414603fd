// The benchmark's peer: the AWS SDK's plain download of one object into memory.
//
//   posenc-sdk-download BUCKET KEY BYTES    prints the seconds that it took

#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include "aws/core/Aws.h"
#include "aws/core/utils/stream/PreallocatedStreamBuf.h"
#include "aws/s3/S3Client.h"
#include "aws/s3/model/GetObjectRequest.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  Aws::InitAPI({});
  Aws::S3::S3ClientConfiguration settings;
  // As in posenc. Otherwise the SDK would be much slower.
  settings.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  const Aws::S3::S3Client client(settings);

  // Its pages are touched before the clock starts, like those of posenc's
  // client.
  std::vector<unsigned char> memory(std::stoll(argv[3]), 1);
  Aws::Utils::Stream::PreallocatedStreamBuf buffer(memory.data(),
                                                   memory.size());
  Aws::S3::Model::GetObjectRequest request;
  request.WithBucket(argv[1]).WithKey(argv[2]);
  request.SetResponseStreamFactory(
      [&] { return Aws::New<Aws::IOStream>("bench", &buffer); });

  const auto start = std::chrono::steady_clock::now();
  const auto outcome = client.GetObject(request);
  const std::chrono::duration<double> time =
      std::chrono::steady_clock::now() - start;
  if (!outcome.IsSuccess()) {
    std::cerr << outcome.GetError().GetMessage() << "\n";
    return 1;
  }
  std::cout << time.count() << "\n";
  return 0;
}
