// Command lines for posenc's programs. It keeps CLI11, which is slow to
// compile, in one file, and reads numbers the same way everywhere.

#ifndef POSENC_CORE_BASE_FLAGS_COMMAND_H_
#define POSENC_CORE_BASE_FLAGS_COMMAND_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace posenc {

inline constexpr int kExitOk = 0;
inline constexpr int kExitError = 2;

// Each reads a flag's text, or says what is wrong with it. Integers are
// decimal, and may be written as 1_000, 1e6 or 2^20.
absl::Status ParseFlag(const std::string& text, std::string& value);
absl::Status ParseFlag(const std::string& text, int32_t& value);
absl::Status ParseFlag(const std::string& text, int64_t& value);
absl::Status ParseFlag(const std::string& text, double& value);
absl::Status ParseFlag(const std::string& text, absl::Duration& value);

template <typename T>
absl::Status ParseFlag(const std::string& text, std::optional<T>& value) {
  return ParseFlag(text, value.emplace());
}

// The index of `text` in `words`, ignoring case, or an error that lists them.
absl::StatusOr<size_t> FindWord(const std::vector<std::string>& words,
                                const std::string& text);

// Every flag and argument that a command takes, by names such as "--dim" and
// "FILE", with its value if the user gave one.
using Arguments = std::map<std::string, std::optional<std::string>>;

// A program or one of its subcommands. The variables that its flags write to
// must outlive Run().
class Command {
 public:
  using Setter = std::function<absl::Status(const std::string& text)>;

  // Returns the exit code, or an error to print before exiting with kExitError.
  using Action = std::function<absl::StatusOr<int>()>;

  // Returns the message to print for an action's error.
  using ErrorFormatter = std::function<std::string(const absl::Status& error,
                                                   const Arguments& arguments)>;

  Command(const std::string& name, const std::string& description);
  ~Command();

  Command& AddSubcommand(const std::string& name,
                         const std::string& description);

  // The heading in --help of the flags that are added after this.
  void StartGroup(const std::string& heading) { group_ = heading; }

  // `names` is like "-o,--output", and `placeholder` like "FILE". A flag with
  // no `help` is left out of --help.
  void AddFlag(const std::string& names, const std::string& placeholder,
               const std::string& help, Setter set);

  template <typename T>
  void AddFlag(const std::string& names, const std::string& placeholder,
               const std::string& help, T* value) {
    AddFlag(names, placeholder, help, [value](const std::string& text) {
      return ParseFlag(text, *value);
    });
  }

  // A flag with no value.
  void AddSwitch(const std::string& names, const std::string& help,
                 bool* value);

  // A required argument with no flag.
  void AddArgument(const std::string& name, const std::string& help,
                   std::string* value);

  // An optional argument with no flag.
  void AddOptionalArgument(const std::string& name, const std::string& help,
                           std::string* value);

  // Text for the end of --help.
  void SetExamples(const std::string& examples);

  // Runs `step` once all flags are parsed, before the action. An error in it
  // ends the command.
  void AddPreparation(std::function<absl::Status()> step) {
    preparations_.push_back(std::move(step));
  }

  // A command with subcommands has no action of its own.
  void SetAction(Action action) { action_ = std::move(action); }

  // Set on the program, it applies to all its subcommands.
  void SetErrorFormatter(ErrorFormatter format) {
    format_error_ = std::move(format);
  }

  // Runs the chosen action, or handles --help, --version or a usage error.
  // Returns the exit code. From here on, running out of memory or threads ends
  // the process with kExitError.
  int Run(int argc, const char* const* argv);

 private:
  explicit Command(CLI::App* app);

  // The innermost subcommand that the user named, or else this command.
  Command& Chosen();

  absl::StatusOr<int> RunAction();
  Arguments ParsedArguments() const;

  std::unique_ptr<CLI::App> root_;  // Null in a subcommand.
  CLI::App* app_;
  std::vector<std::unique_ptr<Command>> subcommands_;
  std::string group_ = "Options";
  std::vector<std::function<absl::Status()>> preparations_;
  Action action_;
  ErrorFormatter format_error_;
};

// A setter that stores parse(text) in `target`. `parse` returns a StatusOr.
template <typename Parse, typename T>
Command::Setter Into(Parse parse, T* target) {
  return [parse, target](const std::string& text) {
    auto parsed = parse(text);
    if (!parsed.ok()) return parsed.status();
    *target = *std::move(parsed);
    return absl::OkStatus();
  };
}

// A setter for a flag that takes a path. It refuses a URL.
Command::Setter PathInto(std::string* path);
Command::Setter PathInto(std::optional<std::string>* path);

// A setter for a flag that takes one of a few words. "_" counts as "-".
template <typename T>
Command::Setter OneOf(std::vector<std::pair<std::string, T>> choices,
                      std::function<void(T)> set) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.push_back(choice.first);
  return [=](const std::string& text) {
    const absl::StatusOr<size_t> index = FindWord(words, text);
    if (index.ok()) set(choices[*index].second);
    return index.status();
  };
}

}  // namespace posenc

#endif  // POSENC_CORE_BASE_FLAGS_COMMAND_H_
