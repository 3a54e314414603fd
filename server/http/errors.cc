#include "server/http/errors.h"

#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace posenc::http {

Response ErrorResponse(const absl::Status& error,
                       std::optional<int> http_status) {
  // By absl::StatusCode.
  constexpr std::array kHttpStatuses = {200, 499, 500, 400, 504, 404,
                                        409, 403, 429, 400, 409, 400,
                                        501, 500, 503, 500, 401};
  const nlohmann::json body = {
      {"code", absl::IsCancelled(error)
                   ? "canceled"
                   : absl::AsciiStrToLower(StatusCodeToString(error.code()))},
      {"message", absl::StrCat(error.message())}};
  Response response = {
      .status = http_status.value_or(
          kHttpStatuses.at(static_cast<int>(error.code()))),
      .content_type = "application/json",
      .body =
          body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
          "\n"};
  if (absl::IsUnauthenticated(error)) {
    response.headers["WWW-Authenticate"] = "Bearer";
  }
  return response;
}

}  // namespace posenc::http
