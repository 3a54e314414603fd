#include "core/base/flags/command.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/flags/exhaustion.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/version.h"

namespace posenc {
namespace {

// Reads a number, or a power such as 2^20 or -2^-3.
bool ParseNumber(absl::string_view text, double& value) {
  const size_t caret = text.find('^');
  if (!absl::SimpleAtod(text.substr(0, caret), &value)) return false;
  if (caret == absl::string_view::npos) return true;
  int exponent = 0;
  if (!absl::SimpleAtoi(text.substr(caret + 1), &exponent)) return false;
  value = std::copysign(std::pow(std::abs(value), exponent), value);
  return true;
}

// Prints the footer as it is. Newer CLI11s reflow it, which breaks the
// examples.
class VerbatimFooter : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    const std::string footer = app->get_footer();
    return Formatter::make_help(app, std::move(name), mode) +
           (footer.empty() ? "" : footer + "\n");
  }

  std::string make_footer(const CLI::App* /*app*/) const override { return ""; }
};

std::string WithoutUnderscores(const std::string& text) {
  return absl::StrReplaceAll(text, {{"_", ""}});
}

}  // namespace

absl::Status ParseFlag(const std::string& text, std::string& value) {
  if (text.empty()) return InvalidArgument("the value is empty; give one");
  value = text;
  return absl::OkStatus();
}

absl::Status ParseFlag(const std::string& text, int64_t& value) {
  const std::string digits = WithoutUnderscores(text);
  if (absl::SimpleAtoi(digits, &value)) return absl::OkStatus();
  double real = 0;
  if (!ParseNumber(digits, real) || real != std::floor(real)) {
    return InvalidArgument(Quote(text), " is not a whole number");
  }
  // Above 2^53, the double may differ from the number that was typed.
  if (std::abs(real) > 0x1p53) {
    return InvalidArgument(Quote(text), " is too large; the limit is 2^53");
  }
  value = static_cast<int64_t>(real);
  return absl::OkStatus();
}

absl::Status ParseFlag(const std::string& text, int32_t& value) {
  int64_t wide = 0;
  POSENC_RETURN_IF_ERROR(ParseFlag(text, wide));
  value = static_cast<int32_t>(wide);
  if (value == wide) return absl::OkStatus();
  return InvalidArgument(Quote(text), " is too large; use a smaller number");
}

absl::Status ParseFlag(const std::string& text, double& value) {
  const std::string digits = WithoutUnderscores(text);
  if (int64_t whole = 0;
      absl::SimpleAtoi(digits, &whole) &&
      static_cast<long double>(static_cast<double>(whole)) != whole) {
    return InvalidArgument(Quote(text),
                           " would be rounded; keep it within 2^53");
  }
  if (ParseNumber(digits, value)) return absl::OkStatus();
  return InvalidArgument(Quote(text),
                         " is not a number; write one like 0.5 or 1e6");
}

absl::Status ParseFlag(const std::string& text, absl::Duration& value) {
  if ((absl::ParseDuration(text, &value) ||
       absl::ParseDuration(text + "s", &value)) &&
      value >= absl::ZeroDuration()) {
    return absl::OkStatus();
  }
  return InvalidArgument(Quote(text),
                         " is not a duration; write one like 500ms, 30s or 5m");
}

absl::StatusOr<size_t> FindWord(const std::vector<std::string>& words,
                                const std::string& text) {
  const std::string word =
      absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", "-"}});
  const auto found = std::find(words.begin(), words.end(), word);
  if (found != words.end()) return found - words.begin();
  return InvalidArgument(Quote(text), " is not one of ",
                         absl::StrJoin(words, ", "));
}

Command::Setter PathInto(std::string* path) {
  return [path](const std::string& text) {
    POSENC_RETURN_IF_ERROR(CheckNotUrl(text));
    return ParseFlag(text, *path);
  };
}

Command::Setter PathInto(std::optional<std::string>* path) {
  return [path](const std::string& text) {
    return PathInto(&path->emplace())(text);
  };
}

Command::Command(const std::string& name, const std::string& description)
    : root_(std::make_unique<CLI::App>(description, name)), app_(root_.get()) {
  app_->set_version_flag("--version", absl::StrCat(name, " ", Version()));
  app_->formatter(std::make_shared<VerbatimFooter>());
  app_->get_formatter()->column_width(28);
}

Command::Command(CLI::App* app) : app_(app) {}

Command::~Command() = default;

Command& Command::AddSubcommand(const std::string& name,
                                const std::string& description) {
  CLI::App* app = app_->add_subcommand(name, description);
  app->footer("");
  app_->require_subcommand(0, 1);
  // NOLINTNEXTLINE(modernize-make-unique): the constructor is private.
  return *subcommands_.emplace_back(new Command(app));
}

void Command::AddFlag(const std::string& names, const std::string& placeholder,
                      const std::string& help, Setter set) {
  const std::string name = names.substr(names.rfind(',') + 1);
  const auto on_value = [name, set = std::move(set)](const std::string& text) {
    if (const absl::Status status = set(text); !status.ok()) {
      throw CLI::ValidationError(name, absl::StrCat(status.message()));
    }
  };
  app_->add_option_function<std::string>(names, on_value, help)
      ->type_name(placeholder)
      ->group(help.empty() ? "" : group_);
}

void Command::AddSwitch(const std::string& names, const std::string& help,
                        bool* value) {
  app_->add_flag(names, *value, help)->group(group_);
}

void Command::AddArgument(const std::string& name, const std::string& help,
                          std::string* value) {
  app_->add_option(name, *value, help)->type_name("")->required();
}

void Command::AddOptionalArgument(const std::string& name,
                                  const std::string& help, std::string* value) {
  app_->add_option(name, *value, help)->type_name("");
}

void Command::SetExamples(const std::string& examples) {
  app_->footer("Examples:" + examples);
}

int Command::Run(int argc, const char* const* argv) {
  ExitWhenOutOfMemoryOrThreads(app_->get_name());
  absl::StatusOr<int> exit_code;
  try {
    app_->parse(argc, argv);
    exit_code = Chosen().RunAction();
    if (!exit_code.ok() && format_error_) {
      exit_code = absl::Status(
          exit_code.status().code(),
          format_error_(exit_code.status(), Chosen().ParsedArguments()));
    }
  } catch (const CLI::Success& request) {
    return app_->exit(request);
  } catch (const CLI::ParseError& error) {
    exit_code = InvalidArgument(error.what(), " (see --help)");
  }
  if (exit_code.ok() && !std::cout.flush()) {
    exit_code = absl::UnavailableError("cannot write to standard output");
  }
  if (exit_code.ok()) return *exit_code;
  std::cerr << app_->get_name() << ": "
            << Printable(exit_code.status().message()) << "\n";
  return kExitError;
}

Command& Command::Chosen() {
  for (const std::unique_ptr<Command>& subcommand : subcommands_) {
    if (subcommand->app_->parsed()) return subcommand->Chosen();
  }
  return *this;
}

Arguments Command::ParsedArguments() const {
  Arguments arguments;
  for (const CLI::Option* option : app_->get_options()) {
    std::optional<std::string>& value = arguments[option->get_name()];
    if (!option->results().empty()) value = option->results().back();
  }
  return arguments;
}

absl::StatusOr<int> Command::RunAction() {
  for (const auto& step : preparations_) POSENC_RETURN_IF_ERROR(step());
  if (action_) return action_();
  std::cerr << app_->help();
  return kExitError;
}

}  // namespace posenc
