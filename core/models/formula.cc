#include "core/models/formula.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/limits.h"

namespace posenc::models {
namespace {

// NaN for anything but a number or a flag.
double NumberOf(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  return value.is_number() ? value.get<double>() : NAN;
}

Json FiniteOrNull(double value) {
  return std::isfinite(value) ? Json(value) : Json();
}

Json Arithmetic(absl::string_view sign, Json left, const Json& right) {
  const double a = NumberOf(left);
  const double b = NumberOf(right);
  if (left.is_array() && right.is_array() && sign == "+") {
    left.insert(left.end(), right.begin(), right.end());
    return left;
  }
  if (left.is_array() && sign == "*" && b >= 0 && b <= kMaxWidth) {
    Json repeated = Json::array();
    for (int i = 0; i < b; ++i) {
      repeated.insert(repeated.end(), left.begin(), left.end());
    }
    return repeated;
  }
  if (sign == "+") return FiniteOrNull(a + b);
  if (sign == "-") return FiniteOrNull(a - b);
  if (sign == "*") return FiniteOrNull(a * b);
  if (sign == "/") return FiniteOrNull(a / b);
  if (sign == "//") return FiniteOrNull(std::floor(a / b));
  if (sign == "%") return FiniteOrNull(a - b * std::floor(a / b));
  // These two roots have the same bits on every machine, which pow() need not.
  if (b == 0.5) return FiniteOrNull(std::sqrt(a));
  return FiniteOrNull(b == -0.5 ? 1 / std::sqrt(a) : std::pow(a, b));
}

Json Compare(absl::string_view sign, const Json& left, const Json& right) {
  if (left.is_null()) return {};
  if (sign == "in") {
    return right.is_array() &&
           std::find(right.begin(), right.end(), left) != right.end();
  }
  const double a = NumberOf(left);
  const double b = NumberOf(right);
  if (sign == "==" || sign == "!=") {
    return (a == b || left == right) == (sign == "==");
  }
  return (sign[0] == '<' ? a < b : a > b) || (sign.size() == 2 && a == b);
}

Json Call(absl::string_view function, const Json& arguments) {
  const Json& first = arguments.front();
  if (function == "int") return FiniteOrNull(std::trunc(NumberOf(first)));
  if (function == "log") return FiniteOrNull(std::log(NumberOf(first)));
  if (function == "cells") {
    const auto side = [](const Json& size, int axis) {
      return size.is_array() && size.size() == 2 ? size[axis] : size;
    };
    return Json::array(
        {Arithmetic("//", side(first, 0), side(arguments.back(), 0)),
         Arithmetic("//", side(first, 1), side(arguments.back(), 1))});
  }
  if (function == "frequencies") {
    const double pairs = NumberOf(arguments.back());
    Json list = Json::array();
    for (int i = 0; i < pairs && i < kMaxWidth; ++i) {
      list.push_back(Arithmetic("**", first, -i / pairs));
    }
    return list;
  }
  if (function == "len" && first.is_structured()) return first.size();
  if (!first.is_array()) return {};
  double product = 1;
  for (const Json& factor : first) product *= NumberOf(factor);
  return FiniteOrNull(product);
}

// Evaluates while it parses. Each method reads one level of precedence.
class Evaluator {
 public:
  Evaluator(absl::string_view formula, LookUp look_up)
      : rest_(formula), look_up_(look_up) {}

  Json Conditional() {
    const absl::string_view start = rest_;
    Skipping([&] { return Or(); });
    if (!Take("if")) {
      if (skipping_) return {};
      rest_ = start;
      return Or();
    }
    const bool holds = IsTruthy(Or());
    Take("else");
    if (!holds) return Conditional();
    Skipping([&] { return Conditional(); });
    const absl::string_view end = std::exchange(rest_, start);
    Json value = Or();
    rest_ = end;
    return value;
  }

 private:
  static bool IsNameCharacter(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.';
  }

  bool Sees(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::StartsWith(rest_, token) &&
           !(IsNameCharacter(token.back()) && rest_.size() > token.size() &&
             IsNameCharacter(rest_[token.size()]));
  }

  bool Take(absl::string_view token) {
    return Sees(token) && absl::ConsumePrefix(&rest_, token);
  }

  // The first of `tokens` that comes next, or nothing.
  absl::string_view TakeOneOf(std::initializer_list<absl::string_view> tokens) {
    for (const absl::string_view token : tokens) {
      if (Take(token)) return token;
    }
    return "";
  }

  void Skipping(absl::FunctionRef<Json()> parse) {
    const bool before = std::exchange(skipping_, true);
    parse();
    skipping_ = before;
  }

  Json Or() {
    Json value = And();
    while (Take("or")) {
      if (IsTruthy(value)) {
        Skipping([&] { return And(); });
      } else {
        value = And();
      }
    }
    return value;
  }

  Json And() {
    Json value = Not();
    while (Take("and")) {
      if (IsTruthy(value)) {
        value = Not();
      } else {
        Skipping([&] { return Not(); });
      }
    }
    return value;
  }

  Json Not() {
    if (Take("not")) return !IsTruthy(Not());
    Json left = Sum();
    if (Take("is None")) return left.is_null();
    const auto sign = TakeOneOf({"==", "!=", "<=", ">=", "<", ">", "in"});
    return sign.empty() ? left : Compare(sign, left, Sum());
  }

  Json Sum() {
    Json value = Product();
    for (absl::string_view sign; !(sign = TakeOneOf({"+", "-"})).empty();) {
      value = Arithmetic(sign, std::move(value), Product());
    }
    return value;
  }

  Json Product() {
    Json value = Power();
    for (absl::string_view sign;
         !(sign = TakeOneOf({"*", "//", "/", "%"})).empty();) {
      value = Arithmetic(sign, std::move(value), Power());
    }
    return value;
  }

  Json Power() {
    if (Take("-")) return Arithmetic("-", 0, Power());
    Json value = Atom();
    while (Take("[")) {
      const double index = NumberOf(Conditional());
      Take("]");
      const bool found = value.is_array() && index >= 0 && index < value.size();
      value = found ? Json(value[static_cast<size_t>(index)]) : Json();
    }
    return Take("**") ? Arithmetic("**", std::move(value), Power()) : value;
  }

  // Reads values up to and including `close`.
  Json ListUntil(absl::string_view close) {
    Json list = Json::array();
    while (!rest_.empty() && !Take(close)) {
      list.push_back(Conditional());
      Take(",");
    }
    return list;
  }

  Json Atom() {
    if (Take("(")) return ListUntil(")").front();
    if (Take("[")) return ListUntil("]");
    if (Take("'")) {
      const std::string text(rest_.substr(0, rest_.find('\'')));
      rest_.remove_prefix(text.size() + 1);
      return text;
    }
    if (Take("None")) return {};
    if (const auto flag = TakeOneOf({"True", "False"}); !flag.empty()) {
      return flag == "True";
    }
    if (rest_.empty() || !IsNameCharacter(rest_[0])) std::abort();
    if (absl::ascii_isdigit(rest_[0])) {
      double number = 0;
      const char* const end =
          absl::from_chars(rest_.data(), rest_.data() + rest_.size(), number)
              .ptr;
      rest_.remove_prefix(end - rest_.data());
      return number;
    }
    const absl::string_view name = rest_.substr(
        0, std::find_if_not(rest_.begin(), rest_.end(), IsNameCharacter) -
               rest_.begin());
    rest_.remove_prefix(name.size());
    if (Take("(")) return Call(name, ListUntil(")"));
    return skipping_ ? Json() : look_up_(name, Sees("or") || Sees("is"));
  }

  absl::string_view rest_;
  LookUp look_up_;
  bool skipping_ = false;
};

}  // namespace

Json Evaluate(absl::string_view formula, LookUp look_up) {
  return Evaluator(formula, look_up).Conditional();
}

bool IsTruthy(const Json& value) {
  if (value.is_string()) return !value.get_ref<const std::string&>().empty();
  return value.is_primitive() ? !value.is_null() && NumberOf(value) != 0
                              : !value.empty();
}

}  // namespace posenc::models
