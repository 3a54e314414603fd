// The Python extension _posenc_native.engine, which is private to the package.
// _in_process.py runs jobs with start(), state(), send() and step(); _direct.py
// uses fill_table(), apply() and write(); and posenc.torch uses combine().
//
// It uses Python's stable ABI directly, so that one build serves 3.10 and every
// later release. That ABI has no buffer protocol before 3.11, so arrays come as
// addresses.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "client/models/extend.h"
#include "client/models/model_files.h"
#include "client/python/native/module_kernels.h"
#include "client/python/native/parallel.h"
#include "client/python/native/rpc/copy_chunk.h"
#include "client/python/native/step.h"
#include "core/base/resources.h"
#include "core/base/text.h"
#include "core/engine/engine.h"

namespace posenc {
namespace {

// What Python holds in a capsule: an engine, and perhaps one of its calls.
struct Handle {
  std::shared_ptr<Engine> engine;
  std::unique_ptr<Job> job;
  std::unique_ptr<ResultWriter> writer;
  pid_t owner = getpid();
};

constexpr const char* kCapsuleName = "_posenc_native.engine.Handle";

PyObject* error_class = nullptr;

Handle* HandleIn(PyObject* capsule) {
  return static_cast<Handle*>(PyCapsule_GetPointer(capsule, kCapsuleName));
}

PyObject* NewCapsule(std::unique_ptr<Handle> handle) {
  return PyCapsule_New(handle.release(), kCapsuleName, [](PyObject* capsule) {
    const Handle* const held = HandleIn(capsule);
    // A forked child must not delete the files of its parent's upload.
    if (held->job == nullptr || held->owner == getpid()) delete held;
  });
}

// For "O&" in PyArg_ParseTuple().
int ToHandle(PyObject* capsule, Handle** handle) {
  *handle = HandleIn(capsule);
  return *handle != nullptr;
}

int ToAddress(PyObject* number, std::byte** address) {
  *address = static_cast<std::byte*>(PyLong_AsVoidPtr(number));
  return PyErr_Occurred() == nullptr;
}

int ToText(PyObject* bytes, absl::string_view* text) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes, &data, &size) != 0) return 0;
  *text = absl::string_view(data, size);
  return 1;
}

ScatteredBytes CopyOf(absl::string_view text) {
  return ScatteredBytes::Of(static_cast<std::string>(text));
}

// Returns whether `status` is OK. If it is not, Python's exception is set.
bool Check(const absl::Status& status) {
  if (status.ok()) return true;
  if (IsOutOfMemory(status)) return PyErr_NoMemory() != nullptr;
  PyObject* const arguments =
      Py_BuildValue("iy#", status.raw_code(), status.message().data(),
                    static_cast<Py_ssize_t>(status.message().size()));
  if (arguments != nullptr) PyErr_SetObject(error_class, arguments);
  Py_XDECREF(arguments);
  return false;
}

using Work = absl::FunctionRef<absl::Status()>;

// At exit, Python ends a daemon thread inside PyEval_RestoreThread(), by
// unwinding its stack. So that must not be called from a destructor.
bool WithoutGil(Work work, absl::Status (*run)(Work) = RunStep) {
  PyThreadState* const thread = PyEval_SaveThread();
  const absl::Status status = run(work);
  PyEval_RestoreThread(thread);
  return Check(status);
}

PyObject* JoinBytes(const Frame& frame) {
  const std::array<ByteSpan, 3> pieces = {
      AsBytes(frame.head), frame.payload.span(), AsBytes(frame.tail)};
  PyObject* const bytes = PyBytes_FromStringAndSize(
      nullptr, pieces[0].size() + pieces[1].size() + pieces[2].size());
  if (bytes == nullptr) return nullptr;
  auto* out = reinterpret_cast<std::byte*>(PyBytes_AsString(bytes));
  for (const ByteSpan piece : pieces) {
    out = std::copy(piece.begin(), piece.end(), out);
  }
  return bytes;
}

PyObject* NewEngine(PyObject* /*module*/, PyObject* arguments) {
  absl::string_view store;
  absl::string_view cache_size;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToText, &store, ToText,
                        &cache_size)) {
    return nullptr;
  }
  std::unique_ptr<Handle> handle;
  const auto create = [&]() -> absl::Status {
    const absl::StatusOr<int64_t> cache_bytes = ParseBytes(cache_size);
    POSENC_RETURN_IF_ERROR(
        WithPrefix("POSENC_CACHE_SIZE: ", cache_bytes.status()));
    if (!store.empty()) {
      POSENC_RETURN_IF_ERROR(
          CheckStoreLocation(static_cast<std::string>(store)));
    }
    handle = std::make_unique<Handle>();
    handle->engine = std::make_shared<Engine>(EngineOptions{
        .cache_bytes = *cache_bytes,
        .store_directory = store.empty() ? DefaultStoreDirectory()
                                         : static_cast<std::string>(store)});
    return absl::OkStatus();
  };
  // With the GIL, since another thread may be changing the environment.
  return Check(RunStep(create)) ? NewCapsule(std::move(handle)) : nullptr;
}

// limit_waits(seconds: float, function, arguments: tuple). Calls `function`,
// whose waits for an object store end within `seconds`.
PyObject* LimitWaits(PyObject* /*module*/, PyObject* arguments) {
  double seconds = 0;
  PyObject* function = nullptr;
  PyObject* its_arguments = nullptr;
  if (PyArg_ParseTuple(arguments, "dOO", &seconds, &function, &its_arguments) ==
      0) {
    return nullptr;
  }
  const WaitLimit limit(
      WaitLimit::Before(absl::Now() + absl::Seconds(seconds)));
  return PyObject_CallObject(function, its_arguments);
}

PyObject* Start(PyObject* /*module*/, PyObject* arguments) {
  Handle* engine = nullptr;
  const char* path = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&s", ToHandle, &engine, &path)) {
    return nullptr;
  }
  std::unique_ptr<Handle> handle;
  const auto start = [&] {
    const Method* const method = Engine::FindMethod(path);
    if (method == nullptr) return absl::UnimplementedError(path);
    handle = std::make_unique<Handle>(
        Handle{engine->engine, engine->engine->Start(*method)});
    return absl::OkStatus();
  };
  return Check(RunStep(start)) ? NewCapsule(std::move(handle)) : nullptr;
}

PyObject* State(PyObject* /*module*/, PyObject* capsule) {
  const Handle* const call = HandleIn(capsule);
  if (call == nullptr) return nullptr;
  return PyLong_FromLong(static_cast<int>(call->job->state()));
}

PyObject* Send(PyObject* /*module*/, PyObject* arguments) {
  Handle* call = nullptr;
  absl::string_view request;
  if (!PyArg_ParseTuple(arguments, "O&|O&", ToHandle, &call, ToText,
                        &request)) {
    return nullptr;
  }
  const bool is_end = PyTuple_Size(arguments) == 1;
  const auto send = [&] {
    return is_end ? call->job->OnRequestsEnd()
                  : call->job->OnRequest(CopyOf(request));
  };
  return WithoutGil(send) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Step(PyObject* /*module*/, PyObject* capsule) {
  const Handle* const call = HandleIn(capsule);
  if (call == nullptr) return nullptr;
  std::optional<Frame> response;
  const auto step = [&]() -> absl::Status {
    if (call->job->state() == Job::State::kHasWork) return call->job->Work();
    POSENC_ASSIGN_OR_RETURN(response, call->job->NextResponse());
    return absl::OkStatus();
  };
  if (!WithoutGil(step)) return nullptr;
  return response.has_value() ? JoinBytes(*response) : Py_NewRef(Py_None);
}

// Returns a capsule with the writer that `open` makes, and its header.
PyObject* OpenWriter(
    const Handle& engine,
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<ResultWriter>>()> open) {
  std::unique_ptr<Handle> handle;
  Frame header;
  const auto step = [&]() -> absl::Status {
    handle = std::make_unique<Handle>(Handle{engine.engine});
    POSENC_ASSIGN_OR_RETURN(handle->writer, open());
    header = MessageFrame(handle->writer->header());
    return absl::OkStatus();
  };
  if (!WithoutGil(step)) return nullptr;
  return Py_BuildValue("NN", NewCapsule(std::move(handle)), JoinBytes(header));
}

PyObject* FillTable(PyObject* /*module*/, PyObject* arguments) {
  Handle* engine = nullptr;
  absl::string_view serialized;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &engine, ToText,
                        &serialized)) {
    return nullptr;
  }
  return OpenWriter(
      *engine, [&]() -> absl::StatusOr<std::unique_ptr<ResultWriter>> {
        v1::GetTableRequest request;
        POSENC_RETURN_IF_ERROR(ParseRequest(CopyOf(serialized), request));
        return engine->engine->FillTable(request);
      });
}

PyObject* Apply(PyObject* /*module*/, PyObject* arguments) {
  Handle* engine = nullptr;
  absl::string_view serialized;
  std::byte* x = nullptr;
  std::byte* positions = nullptr;
  Py_ssize_t x_size = 0;
  Py_ssize_t positions_size = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&(O&n)(O&n)", ToHandle, &engine, ToText,
                        &serialized, ToAddress, &x, &x_size, ToAddress,
                        &positions, &positions_size)) {
    return nullptr;
  }
  return OpenWriter(
      *engine, [&]() -> absl::StatusOr<std::unique_ptr<ResultWriter>> {
        v1::EncodeRequest request;
        POSENC_RETURN_IF_ERROR(ParseRequest(CopyOf(serialized), request));
        return engine->engine->Apply(request.header(), ByteSpan(x, x_size),
                                     ByteSpan(positions, positions_size));
      });
}

PyObject* Write(PyObject* /*module*/, PyObject* arguments) {
  Handle* call = nullptr;
  std::byte* out = nullptr;
  Py_ssize_t size = 0;
  Py_ssize_t done = 0;
  int threads = 1;
  double seconds = 0;
  if (!PyArg_ParseTuple(arguments, "O&(O&n)nid", ToHandle, &call, ToAddress,
                        &out, &size, &done, &threads, &seconds)) {
    return nullptr;
  }
  const ResultWriter& writer = *call->writer;
  const int64_t row_bytes = writer.row_bytes();
  const auto write = [&](int64_t first, int64_t count) {
    return writer.Write(first, count, out + first * row_bytes);
  };
  const auto step = [&]() -> absl::Status {
    if (size != writer.rows() * row_bytes) {
      return absl::InternalError("the buffer does not have the result's size");
    }
    const RowSplit split = {writer.rows(), row_bytes, threads, done / row_bytes,
                            absl::Seconds(seconds)};
    POSENC_ASSIGN_OR_RETURN(const int64_t rows, WriteInParallel(split, write));
    done = rows * row_bytes;
    return absl::OkStatus();
  };
  return WithoutGil(step) ? PyLong_FromSsize_t(done) : nullptr;
}

int ToRows(PyObject* tuple, StridedRows* rows) {
  auto& [outer, middle, inner] = rows->strides;
  return PyArg_ParseTuple(tuple, "O&llll", ToAddress, &rows->data, &outer,
                          &middle, &inner, &rows->width);
}

PyObject* Combine(PyObject* /*module*/, PyObject* arguments) {
  ModuleCall call;
  auto& [outer, middle, inner] = call.shape;
  std::byte* out = nullptr;
  int interleaved = 0;
  int inverse = 0;
  if (!PyArg_ParseTuple(arguments, "ii(lll)O&O&O&d(lpp)i", &call.mode,
                        &call.dtype, &outer, &middle, &inner, ToRows, &call.x,
                        ToRows, &call.table, ToAddress, &out, &call.scale,
                        &call.rotation.start, &interleaved, &inverse,
                        &call.threads)) {
    return nullptr;
  }
  call.rotation.pairs = call.table.width / 2;
  call.rotation.interleaved = interleaved != 0;
  call.rotation.inverse = inverse != 0;
  // Not a step: it takes no lock, and must round as PyTorch's own code would.
  const auto run = [&] { return RunModuleKernel(call, out); };
  return WithoutGil(run, CatchExceptions) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* DetectResources(PyObject* /*module*/, PyObject* /*unused*/) {
  Resources found;
  const auto detect = [&] {
    found = Resources::Detect();
    return absl::OkStatus();
  };
  if (!WithoutGil(detect)) return nullptr;
  return Py_BuildValue("il", found.processors,
                       found.cgroup_bytes.value_or(found.machine_bytes));
}

// read_model_config(name: bytes) -> bytes. Not a step, since it may wait for
// the network, and fork() and exit would wait for it.
PyObject* ReadConfig(PyObject* /*module*/, PyObject* name) {
  absl::string_view text;
  if (ToText(name, &text) == 0) return nullptr;
  ModelConfig config;
  const auto read = [&]() -> absl::Status {
    POSENC_ASSIGN_OR_RETURN(config, ReadModelConfig(std::string{text}));
    return absl::OkStatus();
  };
  if (!WithoutGil(read, CatchExceptions)) return nullptr;
  return PyBytes_FromStringAndSize(config.json.data(), std::ssize(config.json));
}

// write_extended(name: bytes, plan: bytes, output: bytes, stop: int) -> bytes.
// It stops once the byte at the address `stop` is not zero. Not a step either.
PyObject* WriteExtended(PyObject* /*module*/, PyObject* arguments) {
  absl::string_view name;
  absl::string_view bytes;
  absl::string_view output;
  std::byte* stop = nullptr;
  if (PyArg_ParseTuple(arguments, "O&O&O&O&", ToText, &name, ToText, &bytes,
                       ToText, &output, ToAddress, &stop) == 0) {
    return nullptr;
  }
  std::string result;
  const auto write = [&]() -> absl::Status {
    v1::PlanExtensionResponse plan;
    if (!plan.ParseFromArray(bytes.data(), bytes.size())) {
      return InvalidArgument("the plan is damaged");
    }
    POSENC_RETURN_IF_ERROR(ExtendModel(
        std::string{name}, std::string{output},
        [stop] { return std::atomic_ref(*stop).load() != std::byte{0}; },
        plan));
    result = plan.SerializeAsString();
    return absl::OkStatus();
  };
  if (!WithoutGil(write, RunWithDefaults)) return nullptr;
  return PyBytes_FromStringAndSize(result.data(), std::ssize(result));
}

// A CopyChunk.
int64_t CopyPlainChunk(const ScatteredBytes& response, int64_t first_row,
                       int64_t row_bytes, MutableByteSpan out) {
  // Every response has its chunk in the same field.
  const std::optional<LeadingChunk> chunk =
      LeadingChunk::Find(v1::GetTableResponse::kChunkFieldNumber, response);
  ChunkChecker checker("chunk", row_bytes, first_row,
                       first_row + std::ssize(out) / row_bytes);
  if (!chunk.has_value() || chunk->other_fields.size() > 0 ||
      !chunk->without_data.has_checksum() ||
      !checker.Accept(chunk->without_data, chunk->data).ok()) {
    return 0;
  }
  chunk->data.CopyTo(0, out.first(chunk->data.size()));
  return chunk->data.size();
}

PyMethodDef functions[] = {
    {"new_engine", NewEngine, METH_VARARGS},
    {"limit_waits", LimitWaits, METH_VARARGS},
    {"start", Start, METH_VARARGS},
    {"state", State, METH_O},
    {"send", Send, METH_VARARGS},
    {"step", Step, METH_O},
    {"fill_table", FillTable, METH_VARARGS},
    {"apply", Apply, METH_VARARGS},
    {"write", Write, METH_VARARGS},
    {"combine", Combine, METH_VARARGS},
    {"read_model_config", ReadConfig, METH_O},
    {"write_extended", WriteExtended, METH_VARARGS},
    {"resources", DetectResources, METH_NOARGS},
    {},
};

PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                          .m_name = "_posenc_native.engine",
                          .m_size = -1,
                          .m_methods = functions};

PyObject* CreateModule() {
  PyObject* const module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  const auto add_state = [&](const char* name, Job::State state) {
    return PyModule_AddIntConstant(module, name, static_cast<int>(state)) == 0;
  };
  error_class =
      PyErr_NewException("_posenc_native.engine.Error", nullptr, nullptr);
  CopyChunk* const copy_chunk = CopyPlainChunk;
  if (PyModule_AddObjectRef(module, "Error", error_class) != 0 ||
      PyModule_AddObject(module, "copy_chunk",
                         PyCapsule_New(reinterpret_cast<void*>(copy_chunk),
                                       kCopyChunkName, nullptr)) != 0 ||
      !add_state("WANTS_REQUEST", Job::State::kWantsRequest) ||
      !add_state("DONE", Job::State::kDone)) {
    Py_DECREF(module);
    return nullptr;
  }
  MakeForkWaitForSteps();
  Py_AtExit(StopSteps);
  return module;
}

}  // namespace
}  // namespace posenc

PyMODINIT_FUNC PyInit_engine() { return posenc::CreateModule(); }
