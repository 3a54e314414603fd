#include "tests/bench/timer.h"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>

#include "core/base/status.h"
#include "core/tensor/dtype.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace posenc {
namespace {

SharedBytes Load(const std::string& path) {
  Buffer bytes(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(bytes.data()), bytes.span().size());
  return std::move(bytes).Share();
}

absl::StatusOr<Order> ParseOrder(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  Order order = {.work = json.at("work"),
                 .rows = json.at("rows"),
                 .dim = json.at("dim"),
                 .scale = json.value("scale", 1.0),
                 .address = json.value("address", ""),
                 .calls = json.value("calls", 1)};
  const std::string spec = json.at("spec").dump();
  if (!google::protobuf::util::JsonStringToMessage(spec, &order.spec).ok()) {
    return InvalidArgument("not a spec: ", spec);
  }
  POSENC_ASSIGN_OR_RETURN(order.dtype,
                          ParseDtype(json.at("dtype").get<std::string>()));
  order.bytes = order.rows * order.dim * DtypeSize(order.dtype);
  if (json.contains("input")) order.input = Load(json.at("input"));
  return order;
}

absl::StatusOr<std::vector<double>> Time(const Work& work, int calls) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> seconds(calls);
  for (double& taken : seconds) {
    const Clock::time_point start = Clock::now();
    POSENC_RETURN_IF_ERROR(work(nullptr));
    taken = std::chrono::duration<double>(Clock::now() - start).count();
  }
  return seconds;
}

absl::Status Obey(
    const std::function<absl::StatusOr<Work>(const Order&)>& prepare) {
  Order order;
  Work work;
  std::string verb;
  std::string argument;
  while (std::cin >> verb && std::getline(std::cin, argument)) {
    std::vector<double> seconds;
    if (verb == "prepare") {
      work = nullptr;
      POSENC_ASSIGN_OR_RETURN(order, ParseOrder(argument));
      POSENC_ASSIGN_OR_RETURN(work, prepare(order));
    } else if (verb == "save") {
      std::ofstream file(argument.substr(1), std::ios::binary);
      POSENC_RETURN_IF_ERROR(work(&file));
    } else {
      POSENC_ASSIGN_OR_RETURN(seconds, Time(work, order.calls));
    }
    std::cout << nlohmann::json(seconds) << std::endl;
  }
  return absl::OkStatus();
}

}  // namespace

int ServeTimer(
    const std::function<absl::StatusOr<Work>(const Order&)>& prepare) {
  const absl::Status status = Obey(prepare);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 2;
}

void Keep(ByteSpan bytes, std::ostream* kept) {
  if (kept == nullptr) return;
  kept->write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

}  // namespace posenc
