// The Python extension _posenc_native.rpc, which is private to the package. It
// gives _native_call.py gRPC's channels, and calls that receive straight into
// an array and send from one. It is apart from the engine's extension, so that
// a program that needs no server does not load gRPC.
//
// Like that extension it uses Python's stable ABI, so arrays come as addresses.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/reflection.h"
#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "client/python/native/rpc/polled_call.h"
#include "core/base/metadata.h"
#include "grpc/grpc.h"
#include "grpcpp/grpcpp.h"

namespace posenc {
namespace {

// The bits of what wait() returns.
enum : int { kWantsRequest = 1, kHasResponse = 2, kHasEnded = 4 };

// What Python holds in a capsule: a channel or a call. Closing it empties the
// pointer. The GIL guards it, so work without the GIL takes its own reference.
struct RpcHandle {
  std::shared_ptr<grpc::Channel> channel;
  std::vector<std::weak_ptr<PolledCall>> calls;  // The channel's.
  std::shared_ptr<PolledCall> call;
  pid_t owner = getpid();
};

constexpr const char* kRpcCapsuleName = "_posenc_native.rpc.Handle";

PyObject* rpc_error_class = nullptr;
CopyChunk* engine_copy_chunk = nullptr;

// The arrays that gRPC has finished sending from. It says so on any thread, and
// perhaps after their call is over, but only a thread with the GIL may let go.
class SentArrays {
 public:
  static SentArrays& Get() {
    static auto* const instance = new SentArrays;
    return *instance;
  }

  static void Add(void* array) {
    const std::lock_guard lock(Get().mutex_);
    Get().arrays_.push_back(static_cast<PyObject*>(array));
  }

  // Needs the GIL.
  static void Release() {
    std::vector<PyObject*> arrays;
    {
      const std::lock_guard lock(Get().mutex_);
      arrays.swap(Get().arrays_);
    }
    for (PyObject* array : arrays) Py_DECREF(array);
  }

 private:
  std::mutex mutex_;
  std::vector<PyObject*> arrays_;
};

// Returns false, with Python's exception set, if memory ran out.
bool RunWithoutGil(absl::FunctionRef<void()> work) {
  bool had_memory = true;
  PyThreadState* const thread = PyEval_SaveThread();
  try {
    work();
  } catch (const std::bad_alloc&) {
    had_memory = false;
  }
  PyEval_RestoreThread(thread);
  SentArrays::Release();
  if (!had_memory) PyErr_NoMemory();
  return had_memory;
}

// Raises Error(code, message, the trailer with a retry delay).
PyObject* Raise(const grpc::Status& status, const std::string& delay = "") {
  const std::string message = status.error_message();
  PyObject* const arguments = Py_BuildValue(
      "iy#y#", static_cast<int>(status.error_code()), message.data(),
      std::ssize(message), delay.data(), std::ssize(delay));
  if (arguments != nullptr) PyErr_SetObject(rpc_error_class, arguments);
  Py_XDECREF(arguments);
  return nullptr;
}

PyObject* RaiseClosed() { return Raise({grpc::CANCELLED, "it was closed"}); }

// For "O&" in PyArg_ParseTuple().
int ToRpcHandle(PyObject* capsule, RpcHandle** handle) {
  *handle =
      static_cast<RpcHandle*>(PyCapsule_GetPointer(capsule, kRpcCapsuleName));
  return *handle != nullptr;
}

int ToCall(PyObject* capsule, std::shared_ptr<PolledCall>* call) {
  RpcHandle* handle = nullptr;
  if (ToRpcHandle(capsule, &handle) == 0) return 0;
  *call = handle->call;
  return *call != nullptr || RaiseClosed() != nullptr;
}

int ToString(PyObject* bytes, std::string* text) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes, &data, &size) != 0) return 0;
  text->assign(data, size);
  return 1;
}

int ToPointer(PyObject* number, std::byte** address) {
  *address = static_cast<std::byte*>(PyLong_AsVoidPtr(number));
  return PyErr_Occurred() == nullptr;
}

void CancelCalls(const RpcHandle& handle) {
  for (const std::weak_ptr<PolledCall>& weak : handle.calls) {
    if (const std::shared_ptr<PolledCall> call = weak.lock()) call->Cancel();
  }
  if (handle.call != nullptr) handle.call->Cancel();
}

PyObject* NewRpcCapsule(RpcHandle handle) {
  const auto free = [](PyObject* capsule) {
    RpcHandle* held = nullptr;
    // gRPC does not work in a forked child.
    if (ToRpcHandle(capsule, &held) != 0 && held->owner == getpid()) {
      delete held;
    }
  };
  return PyCapsule_New(new RpcHandle(std::move(handle)), kRpcCapsuleName, free);
}

bool AddOptions(PyObject* options, grpc::ChannelArguments& arguments) {
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(options, &at, &key, &value) != 0;) {
    const char* const name = PyUnicode_AsUTF8AndSize(key, nullptr);
    if (name == nullptr) return false;
    if (PyLong_Check(value)) {
      arguments.SetInt(name, PyLong_AsLong(value));
    } else if (const char* text = PyUnicode_AsUTF8AndSize(value, nullptr)) {
      arguments.SetString(name, text);
    }
  }
  return PyErr_Occurred() == nullptr;
}

// gRPC 1.83 reads sockets on a pool of threads, which hand each packet on. It
// takes a third less CPU to read on the thread that waits for the response, as
// 1.51 does. The flag is for that version alone, since gRPC logs an error once
// it has retired an experiment. In the wheel, this copy of gRPC is only ours.
void StartGrpc() {
  absl::CommandLineFlag* const experiments =
      absl::FindCommandLineFlag("grpc_experiments");
  if (experiments != nullptr && grpc::Version().starts_with("1.83.") &&
      std::getenv("GRPC_EXPERIMENTS") == nullptr) {
    std::string error;
    experiments->ParseFrom("-event_engine_client", &error);
  }
  grpc_init();
}

// open(target: bytes, options: dict, tls=(roots, key, certificate)) -> channel
PyObject* Open(PyObject* /*module*/, PyObject* arguments) {
  std::string target;
  PyObject* options = nullptr;
  grpc::SslCredentialsOptions pem;
  if (!PyArg_ParseTuple(arguments, "O&O!|(O&O&O&)", ToString, &target,
                        &PyDict_Type, &options, ToString, &pem.pem_root_certs,
                        ToString, &pem.pem_private_key, ToString,
                        &pem.pem_cert_chain)) {
    return nullptr;
  }
  // Not on import, since a child that is forked before now can still use gRPC.
  // It is never undone: stopping gRPC with its last channel would block.
  static std::once_flag once;
  std::call_once(once, StartGrpc);
  grpc::ChannelArguments settings;
  if (!AddOptions(options, settings)) return nullptr;
  // With the GIL, since gRPC reads the environment.
  return NewRpcCapsule(
      {.channel = grpc::CreateCustomChannel(
           target,
           PyTuple_Size(arguments) == 2 ? grpc::InsecureChannelCredentials()
                                        : grpc::SslCredentials(pem),
           settings)});
}

// start(channel, path: bytes, token: bytes, seconds, wait_for_ready) -> call
PyObject* StartCall(PyObject* /*module*/, PyObject* arguments) {
  RpcHandle* handle = nullptr;
  PolledCall::Options options;
  double seconds = 0;
  int wait_for_ready = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&O&dp", ToRpcHandle, &handle, ToString,
                        &options.path, ToString, &options.token, &seconds,
                        &wait_for_ready)) {
    return nullptr;
  }
  if (handle->channel == nullptr) return RaiseClosed();
  options.timeout = absl::Seconds(seconds);
  options.wait_for_ready = wait_for_ready != 0;
  std::shared_ptr<PolledCall> call =
      PolledCall::Create(handle->channel, options);
  std::erase_if(handle->calls, [](const auto& old) { return old.expired(); });
  handle->calls.push_back(call);
  return NewRpcCapsule({.call = std::move(call)});
}

// close(channel or call), from any thread. It cancels the calls.
PyObject* Close(PyObject* /*module*/, PyObject* capsule) {
  RpcHandle* handle = nullptr;
  if (ToRpcHandle(capsule, &handle) == 0) return nullptr;
  RpcHandle taken = std::exchange(*handle, {});
  const auto close = [&] {
    CancelCalls(taken);
    taken = {};
  };
  return RunWithoutGil(close) ? Py_NewRef(Py_None) : nullptr;
}

// wait(call, seconds) -> its state. It raises Error once the call has failed.
PyObject* WaitForCall(PyObject* /*module*/, PyObject* arguments) {
  std::shared_ptr<PolledCall> call;
  double seconds = 0;
  if (!PyArg_ParseTuple(arguments, "O&d", ToCall, &call, &seconds) ||
      !RunWithoutGil(
          [&] { call->Wait(absl::Now() + absl::Seconds(seconds)); })) {
    return nullptr;
  }
  if (call->has_ended() && !call->status().ok()) {
    return Raise(call->status(), call->Trailer(kRetryDelayKey));
  }
  return PyLong_FromLong((call->wants_request() ? kWantsRequest : 0) |
                         (call->has_response() ? kHasResponse : 0) |
                         (call->has_ended() ? kHasEnded : 0));
}

// A part is bytes, which are copied, or (array, address, size), which is not.
bool AddPart(PyObject* part, std::vector<grpc::Slice>& slices) {
  if (PyBytes_Check(part)) {
    slices.emplace_back(PyBytes_AsString(part), PyBytes_Size(part));
    return true;
  }
  PyObject* array = nullptr;
  std::byte* data = nullptr;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(part, "OO&n", &array, ToPointer, &data, &size)) {
    return false;
  }
  slices.emplace_back(data, size, SentArrays::Add, Py_NewRef(array));
  return true;
}

// send(call, parts: list, is_last), or send(call) to end the requests.
PyObject* SendRequest(PyObject* /*module*/, PyObject* arguments) {
  std::shared_ptr<PolledCall> call;
  PyObject* parts = nullptr;
  int is_last = 0;
  if (!PyArg_ParseTuple(arguments, "O&|O!p", ToCall, &call, &PyList_Type,
                        &parts, &is_last)) {
    return nullptr;
  }
  if (!call->wants_request()) return Raise({grpc::INTERNAL, "it cannot send"});
  std::vector<grpc::Slice> slices;
  for (Py_ssize_t i = 0; parts != nullptr && i < PyList_Size(parts); ++i) {
    if (!AddPart(PyList_GetItem(parts, i), slices)) return nullptr;
  }
  const auto send = [&] {
    if (parts == nullptr) return call->EndRequests();
    call->Send({slices.data(), slices.size()}, is_last != 0);
    slices.clear();
  };
  return RunWithoutGil(send) ? Py_NewRef(Py_None) : nullptr;
}

// take(call) -> the bytes of the response that has come.
PyObject* Take(PyObject* /*module*/, PyObject* capsule) {
  std::shared_ptr<PolledCall> call;
  if (ToCall(capsule, &call) == 0) return nullptr;
  if (!call->has_response()) return Raise({grpc::INTERNAL, "nothing has come"});
  const ScatteredBytes response = call->TakeResponse();
  PyObject* const bytes = PyBytes_FromStringAndSize(nullptr, response.size());
  if (bytes == nullptr) return nullptr;
  response.CopyTo(0, {reinterpret_cast<std::byte*>(PyBytes_AsString(bytes)),
                      static_cast<size_t>(response.size())});
  return bytes;
}

// take_rows(call, first_row, row_bytes, address, size, seconds) -> the bytes
// that it wrote.
PyObject* TakeRows(PyObject* /*module*/, PyObject* arguments) {
  std::shared_ptr<PolledCall> call;
  Py_ssize_t first_row = 0;
  Py_ssize_t row_bytes = 0;
  std::byte* out = nullptr;
  Py_ssize_t size = 0;
  double seconds = 0;
  if (!PyArg_ParseTuple(arguments, "O&nnO&nd", ToCall, &call, &first_row,
                        &row_bytes, ToPointer, &out, &size, &seconds)) {
    return nullptr;
  }
  int64_t done = 0;
  const auto take = [&] {
    done = call->TakeRows(*engine_copy_chunk, first_row, row_bytes,
                          MutableByteSpan(out, size),
                          absl::Now() + absl::Seconds(seconds));
  };
  return RunWithoutGil(take) ? PyLong_FromSsize_t(done) : nullptr;
}

PyMethodDef rpc_functions[] = {
    {"open", Open, METH_VARARGS},
    {"start", StartCall, METH_VARARGS},
    {"close", Close, METH_O},
    {"wait", WaitForCall, METH_VARARGS},
    {"send", SendRequest, METH_VARARGS},
    {"take", Take, METH_O},
    {"take_rows", TakeRows, METH_VARARGS},
    {},
};

PyModuleDef rpc_definition = {.m_base = PyModuleDef_HEAD_INIT,
                              .m_name = "_posenc_native.rpc",
                              .m_size = -1,
                              .m_methods = rpc_functions};

PyObject* CreateRpcModule() {
  PyObject* const engine = PyImport_ImportModule("_posenc_native.engine");
  if (engine == nullptr) return nullptr;
  PyObject* const capsule = PyObject_GetAttrString(engine, "copy_chunk");
  Py_DECREF(engine);
  if (capsule == nullptr) return nullptr;
  engine_copy_chunk = reinterpret_cast<CopyChunk*>(
      PyCapsule_GetPointer(capsule, kCopyChunkName));
  Py_DECREF(capsule);
  if (engine_copy_chunk == nullptr) return nullptr;
  PyObject* const module = PyModule_Create(&rpc_definition);
  if (module == nullptr) return nullptr;
  rpc_error_class =
      PyErr_NewException("_posenc_native.rpc.Error", nullptr, nullptr);
  if (PyModule_AddObjectRef(module, "Error", rpc_error_class) != 0 ||
      PyModule_AddIntConstant(module, "WANTS_REQUEST", kWantsRequest) != 0 ||
      PyModule_AddIntConstant(module, "HAS_RESPONSE", kHasResponse) != 0 ||
      PyModule_AddIntConstant(module, "HAS_ENDED", kHasEnded) != 0) {
    Py_DECREF(module);
    return nullptr;
  }
  return module;
}

}  // namespace
}  // namespace posenc

PyMODINIT_FUNC PyInit_rpc() { return posenc::CreateRpcModule(); }
