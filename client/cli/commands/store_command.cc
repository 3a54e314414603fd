// posenc store, and its subcommands that add no version.

#include <algorithm>
#include <iostream>
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/store_flags.h"
#include "client/cli/output/output.h"
#include "client/cli/output/proto_json.h"
#include "client/cli/output/version_text.h"
#include "core/base/text.h"
#include "core/store/manifest.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"

namespace posenc::cli {
namespace {

struct ListCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    POSENC_ASSIGN_OR_RETURN(const std::vector<v1::TableVersion> versions,
                            StoreClient(client).List(Printable(name)));
    int width = 0;
    for (const v1::TableVersion& version : versions) {
      width = std::max<int>(width, VersionLabel(version).size());
    }
    for (const v1::TableVersion& version : versions) {
      if (json) {
        std::cout << ToJson(version) << "\n";
        continue;
      }
      std::cout << absl::StrFormat(
          "%-*s  %s\n", width, VersionLabel(version),
          Printable(version.problem().empty()
                        ? version.create_time() + "  " + ListTensors(version)
                        : version.problem()));
    }
    if (versions.empty() && !json) {
      std::cerr << "posenc: note: the store has no table"
                << (name.empty() ? "s" : " " + Quote(name)) << "\n";
    }
    return kExitOk;
  }

  Connection connection;
  std::string name;
  bool json = false;
};

// A command about one version.
struct VersionCommand {
  void AddArgument(Command& command) {
    command.AddArgument("TABLE", "NAME for the latest version, or NAME@VERSION",
                        &table);
  }

  absl::StatusOr<v1::TableVersion> Get(const Client& client) const {
    POSENC_ASSIGN_OR_RETURN(const VersionName named, VersionName::Parse(table));
    return StoreClient(client).Get(named.name, named.version);
  }

  Connection connection;
  std::string table;
};

struct ShowCommand : VersionCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    POSENC_ASSIGN_OR_RETURN(const v1::TableVersion version, Get(client));
    if (json) {
      std::cout << ToJson(version) << "\n";
      return kExitOk;
    }
    const auto print = [](absl::string_view label, absl::string_view text) {
      std::cout << absl::StrFormat("%-10s%s\n", label, Printable(text));
    };
    print("version", VersionLabel(version));
    print("tensors", ListTensors(version));
    print("positions", absl::StrCat(version.capacity()));
    print("rules", ToJson(version.rules()));
    print("source", version.source());
    print("created", version.create_time());
    print("digest", version.digest());
    return kExitOk;
  }

  bool json = false;
};

struct ExportCommand : VersionCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    POSENC_ASSIGN_OR_RETURN(const v1::TableVersion version, Get(client));
    for (const v1::RoleTensor& tensor : version.tensors()) {
      if (role == v1::TENSOR_ROLE_UNSPECIFIED) role = tensor.role();
      if (role == tensor.role() && dtype == v1::DTYPE_UNSPECIFIED) {
        dtype = tensor.info().dtype();
      }
    }
    v1::EncodingSpec spec = Learned(version.name(), version.version());
    spec.mutable_learned()->set_raw_tensor(role);
    TensorFileOptions options = {.tensor_name = absl::StrCat(RoleName(role)),
                                 .metadata = RuleEntries(version.rules())};
    options.metadata["posenc.digest"] = version.digest();
    POSENC_RETURN_IF_ERROR(output.Open(std::move(options)));
    POSENC_RETURN_IF_ERROR(
        output.Finish(client.GetTable(spec, v1::Positions(), dtype, output)));
    return kExitOk;
  }

  Output output;
  v1::TensorRole role = v1::TENSOR_ROLE_UNSPECIFIED;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
};

struct DeleteCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const VersionName named, VersionName::Parse(table));
    if ((named.version == 0) != all) {
      return InvalidArgument(
          "give either NAME@VERSION for one version, or NAME and --all");
    }
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    const StoreClient store(client);
    std::vector<int64_t> numbers;
    if (all) {
      POSENC_ASSIGN_OR_RETURN(const std::vector<v1::TableVersion> versions,
                              store.List(named.name));
      // An empty name lists every table, and is refused here.
      if (versions.empty() || named.name.empty()) {
        POSENC_RETURN_IF_ERROR(store.Get(named.name).status());
      }
      for (const v1::TableVersion& version : versions) {
        numbers.push_back(version.version());
      }
    } else {
      numbers.push_back(named.version);
    }
    for (const int64_t number : numbers) {
      POSENC_RETURN_IF_ERROR(store.Delete(named.name, number));
      std::cout << "deleted " << named.name << "@" << number << "\n";
    }
    return kExitOk;
  }

  Connection connection;
  std::string table;
  bool all = false;
};

void AddListCommand(Command& store) {
  const auto list = std::make_shared<ListCommand>();
  Command& command = store.AddSubcommand("list", "List the stored versions");
  command.AddOptionalArgument("NAME", "List only this table's versions",
                              &list->name);
  command.AddSwitch("--json", "Print one line of JSON for each version",
                    &list->json);
  list->connection.AddFlags(command);
  command.SetAction([list] { return list->Run(); });
}

void AddShowCommand(Command& store) {
  const auto show = std::make_shared<ShowCommand>();
  Command& command = store.AddSubcommand("show", "Describe one version");
  show->AddArgument(command);
  command.AddSwitch("--json", "Print it as JSON", &show->json);
  show->connection.AddFlags(command);
  command.SetAction([show] { return show->Run(); });
}

void AddExportCommand(Command& store) {
  const auto exporter = std::make_shared<ExportCommand>();
  Command& command = store.AddSubcommand(
      "export", "Write a stored tensor to a file, exactly as it is stored");
  exporter->AddArgument(command);
  exporter->output.AddFlag(command);
  command.AddFlag("--tensor", "ROLE",
                  "position, token or token-type (the first that it has)",
                  RoleInto(&exporter->role));
  command.AddFlag("--dtype", "DTYPE",
                  "float32, float16, bfloat16 or float64 (as it is stored)",
                  Into(ParseDtype, &exporter->dtype));
  exporter->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc store export gpt2 -o positions.npy
  posenc store export gpt2@1 --tensor token -o vocabulary.safetensors)");
  command.SetAction([exporter] { return exporter->Run(); });
}

void AddDeleteCommand(Command& store) {
  const auto deleter = std::make_shared<DeleteCommand>();
  Command& command = store.AddSubcommand(
      "delete", "Delete a version; its number is never reused");
  command.AddArgument("TABLE", "NAME@VERSION, or with --all just NAME",
                      &deleter->table);
  command.AddSwitch("--all", "Delete every version of the table",
                    &deleter->all);
  deleter->connection.AddFlags(command);
  command.SetAction([deleter] { return deleter->Run(); });
}

}  // namespace

void AddStoreCommand(Command& program) {
  Command& store = program.AddSubcommand(
      "store", "Import, create and manage versions of learned tables");
  AddStoreImportCommand(store);
  AddStoreCreateCommand(store);
  AddStorePublishCommand(store);
  AddStoreResizeCommand(store);
  AddExportCommand(store);
  AddListCommand(store);
  AddShowCommand(store);
  AddDeleteCommand(store);
  store.SetExamples(R"(
  posenc store create --name tiny --length 512 --dim 64
  posenc store publish trained.npy --name tiny
  posenc store resize tiny --length 2048
  posenc table --learned tiny@2 -o table.npy
  posenc store COMMAND --help)");
}

}  // namespace posenc::cli
