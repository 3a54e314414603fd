#include "core/engine/engine.h"

#include <cstdlib>

#include "core/engine/calls/calls.h"

namespace posenc {
namespace {

using enum Method::Kind;

constexpr bool kWrites = true;

// To add a call, declare it in a .proto file, give it a file in calls/, and
// list it here.
constexpr Method kMethods[] = {
    {"/posenc.v1.EncodingService/GetTable", kDownload, NewGetTableJob},
    {"/posenc.v1.EncodingService/GetRows", kSmall, NewGetRowsJob},
    {"/posenc.v1.EncodingService/Encode", kUpload, NewEncodeJob},
    {"/posenc.v1.EncodingService/Embed", kUpload, NewEmbedJob},
    {"/posenc.v1.EncodingService/Describe", kSmall, NewDescribeJob},
    {"/posenc.v1.EncodingService/ResolveModel", kSmall, NewResolveModelJob},
    {"/posenc.v1.EncodingService/CompareModels", kSmall, NewCompareModelsJob},
    {"/posenc.v1.EncodingService/PlanExtension", kSmall, NewPlanExtensionJob},
    {"/posenc.v1.EncodingService/ListModels", kSmall, NewListModelsJob},
    {"/posenc.v1.EncodingService/BuildPositions", kUpload,
     NewBuildPositionsJob},

    {"/posenc.v1.StoreService/CreateTable", kUpload, NewCreateTableJob,
     kWrites},
    {"/posenc.v1.StoreService/PublishTable", kUpload, NewPublishTableJob,
     kWrites},
    {"/posenc.v1.StoreService/ResizeTable", kUpload, NewResizeTableJob,
     kWrites},
    {"/posenc.v1.StoreService/GetVersion", kSmall, NewGetVersionJob},
    {"/posenc.v1.StoreService/ListVersions", kSmall, NewListVersionsJob},
    {"/posenc.v1.StoreService/DeleteVersion", kSmall, NewDeleteVersionJob,
     kWrites},

    {"/posenc.v1.InspectService/Diagnose", kUpload, NewDiagnoseJob},
    {"/posenc.v1.InspectService/Plot", kUpload, NewPlotJob},
    {"/posenc.v1.InspectService/Measure", kSmall, NewMeasureJob},
};

}  // namespace

absl::string_view Method::service() const {
  return path.substr(1, path.rfind('/') - 1);
}

absl::string_view Method::name() const {
  return path.substr(path.rfind('/') + 1);
}

Engine::Engine(const EngineOptions& options)
    : store_(std::make_unique<Store>(
          options.store_directory,
          StorageOptions{options.file_system != nullptr ? options.file_system
                                                        : &FileSystem::Real(),
                         options.store_observer})),
      cache_(std::make_unique<TableCache>(options.cache_bytes, store_.get())) {}

Engine::~Engine() = default;

absl::Span<const Method> Engine::Methods() { return kMethods; }

const Method* Engine::FindMethod(absl::string_view path) {
  for (const Method& method : kMethods) {
    if (method.path == path) return &method;
  }
  return nullptr;
}

std::unique_ptr<Job> Engine::Start(const Method& method) {
  return method.new_job(*cache_, *store_);
}

absl::StatusOr<std::string> Engine::ProbeStore() { return store_->Probe(); }

absl::Status CheckStoreLocation(const std::string& location) {
  return OpenStorage(location).status();
}

std::string DefaultStoreDirectory() {
  // The XDG specification says to ignore a path that is not absolute.
  const char* const data = std::getenv("XDG_DATA_HOME");
  if (data != nullptr && *data == '/') return absl::StrCat(data, "/posenc");
  const char* const home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') return "";
  return absl::StrCat(home, "/.local/share/posenc");
}

}  // namespace posenc
