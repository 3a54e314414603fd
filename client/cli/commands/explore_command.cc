// posenc explore.

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cli/commands/commands.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "nlohmann/json.hpp"

namespace posenc::cli {
namespace {

// The list that exec takes. It points into `words`.
std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

// A build, the wheel, the image and the package all put it beside this program.
absl::StatusOr<std::string> FindServer() {
  std::error_code ignored;
  std::string path = std::filesystem::read_symlink("/proc/self/exe", ignored)
                         .replace_filename("posenc-server");
  if (access(path.c_str(), X_OK) == 0) return path;
  return absl::NotFoundError(
      absl::StrCat("the explorer is part of posenc-server, which is not at ",
                   Quote(path), "; install both programs in one folder"));
}

// The other settings, such as tokens, are for a shared server.
std::vector<std::string> ServerEnvironment() {
  std::vector<std::string> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const absl::string_view text = *entry;
    const absl::string_view name = text.substr(0, text.find('='));
    if (!absl::StartsWith(name, "POSENC_") || name == "POSENC_STORE" ||
        name == "POSENC_MEMORY" || name == "POSENC_CACHE_SIZE" ||
        name == "POSENC_THREADS") {
      kept.emplace_back(text);
    }
  }
  return kept;
}

// The browser has a session of its own, so that Ctrl-C does not close it.
void OpenBrowser(const std::string& url) {
  const char* const chosen = std::getenv("BROWSER");
  std::vector<std::string> command = {
      chosen != nullptr && *chosen != '\0' ? chosen : "xdg-open", url};
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&files, descriptor, "/dev/null", O_RDWR,
                                     0);
  }
  if (posix_spawnp(nullptr, command[0].c_str(), &files, &attributes,
                   Pointers(command).data(), environ) != 0) {
    std::cerr << "posenc: note: cannot run " << Quote(command[0])
              << ", so open that address yourself\n";
  }
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
}

volatile std::sig_atomic_t explorer_server = 0;  // Its process id.

void StopExplorerServer(int /*signal*/) { kill(explorer_server, SIGTERM); }

struct ExploreCommand {
  absl::StatusOr<int> Run() const {
    POSENC_ASSIGN_OR_RETURN(File log, StartServer());
    const std::string problem = FollowLog(log);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(explorer_server, &status, 0));
    const bool was_stopped = WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
    if (status == 0 || was_stopped) return kExitOk;
    return absl::UnavailableError(
        problem.empty() ? "posenc-server ended unexpectedly" : problem);
  }

  // Returns the server's standard error.
  absl::StatusOr<File> StartServer() const {
    POSENC_ASSIGN_OR_RETURN(const std::string program, FindServer());
    std::vector<std::string> command = {program,
                                        "--http-listen",
                                        listen,
                                        "--listen=off",
                                        "--admin-listen=off",
                                        "--log-format=json",
                                        "--drain-timeout=0s"};
    std::vector<std::string> environment = ServerEnvironment();
    const std::vector<char*> arguments = Pointers(command);
    const std::vector<char*> variables = Pointers(environment);

    std::array<int, 2> ends = {-1, -1};
    const bool has_pipe = pipe2(ends.data(), O_CLOEXEC) == 0;
    File reader(ends[0], "the server's log");
    const File writer(ends[1], "");
    const pid_t parent = getpid();
    explorer_server = has_pipe ? fork() : -1;
    if (explorer_server < 0) {
      return absl::UnavailableError("cannot start another process");
    }
    if (explorer_server == 0) {
      // It stops even if we are killed. Ctrl-C reaches it only through us,
      // because it would take a second signal as an order to abort.
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      setsid();
      dup2(writer.descriptor(), STDERR_FILENO);
      if (getppid() == parent) {
        execve(program.c_str(), arguments.data(), variables.data());
      }
      _exit(EXIT_FAILURE);
    }
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      std::signal(signal, StopExplorerServer);
    }
    return reader;
  }

  // Passes on the server's warnings until it ends. Returns the line with which
  // it refused to start, if any: that one is not JSON.
  std::string FollowLog(File& log) const {
    std::string problem;
    std::string line;
    for (std::byte next; log.Read({&next, 1}).value_or(0) == 1;) {
      if (next != std::byte{'\n'}) {
        line += static_cast<char>(next);
        continue;
      }
      const auto entry = nlohmann::json::parse(line, nullptr, false);
      if (entry.is_object()) {
        OnLogEntry(entry.value("level", ""), entry.value("message", ""));
      } else {
        problem = absl::StrReplaceAll(
            line, {{"posenc-server: ", ""}, {"--http-listen", "--listen"}});
      }
      line.clear();
    }
    return problem;
  }

  void OnLogEntry(const std::string& level, absl::string_view message) const {
    if (level != "info") {
      std::cerr << "posenc: " << level << ": " << message << "\n";
    } else if (absl::ConsumePrefix(&message, "the explorer and HTTP are at ")) {
      // A browser cannot go to "every address".
      const std::string url = absl::StrReplaceAll(
          message,
          {{"//0.0.0.0:", "//127.0.0.1:"}, {"//[::]:", "//localhost:"}});
      std::cout << "The explorer is at " << url << "\nPress Ctrl-C to stop it."
                << std::endl;  // NOLINT(performance-avoid-endl)
      if (!no_browser) OpenBrowser(url);
    }
  }

  std::string listen = "127.0.0.1:0";
  bool no_browser = false;
};

}  // namespace

void AddExploreCommand(Command& program) {
  const auto explore = std::make_shared<ExploreCommand>();
  Command& command = program.AddSubcommand(
      "explore", "Open the explorer, to see encodings in a browser");
  command.AddFlag("--listen", "HOST:PORT",
                  "Where to serve it (a free port on 127.0.0.1)",
                  &explore->listen);
  command.AddSwitch("--no-browser",
                    "Only print the address; do not run $BROWSER or xdg-open",
                    &explore->no_browser);
  command.SetExamples(R"(
  posenc explore
  posenc explore --listen 127.0.0.1:8080 --no-browser)");
  command.SetAction([explore] { return explore->Run(); });
}

}  // namespace posenc::cli
