// POST /v1/table, /v1/encode, /v1/diagnose and /v1/plot: the streaming calls,
// with files in place of chunks.

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "core/base/text.h"
#include "core/formats/npy.h"
#include "core/formats/safetensors_header.h"
#include "core/formats/table_names.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "google/protobuf/util/json_util.h"
#include "posenc/v1/diagnosis.pb.h"
#include "posenc/v1/plot.pb.h"
#include "server/http/form.h"
#include "server/http/routes.h"

namespace posenc::http {
namespace {

absl::Status CheckNoQuery(const Request& request) {
  if (request.query().empty()) return absl::OkStatus();
  return InvalidArgument(request.path(), " takes no query, but has ",
                         Quote(request.query().begin()->first),
                         "; put it in the form");
}

// "npy" or "safetensors".
absl::StatusOr<std::string> WantedFormat(const Request& request) {
  std::string format = "npy";
  for (const auto& [name, value] : request.query()) {
    if (name != "format" || request.query().size() > 1 ||
        (value != "npy" && value != "safetensors")) {
      return InvalidArgument("the query has ",
                             Quote(absl::StrCat(name, "=", value)),
                             "; write ?format=npy or ?format=safetensors");
    }
    format = value;
  }
  return format;
}

absl::Status CheckUnset(bool is_set, absl::string_view field,
                        absl::string_view why) {
  if (!is_set) return absl::OkStatus();
  return InvalidArgument(field, " is set, but ", why, "; leave it out");
}

constexpr const char* kFromTheFile = "over HTTP it comes from the file";
constexpr const char* kWholeFile = "HTTP always sends a whole file";

// The requests that carry tensors, one tensor after another.
class TensorRequests {
 public:
  // Each chunk is the field `chunk_field` of a request that also has `beside`.
  void Add(std::shared_ptr<TensorSource> tensor, int chunk_field,
           std::string beside = "") {
    tensors_.push_back({std::move(tensor), chunk_field, std::move(beside)});
  }

  // The job has checked the shapes by now. A row is one vector along the last
  // axis, or one value if there is a single axis.
  absl::StatusOr<std::optional<Frame>> operator()() {
    for (; !tensors_.empty(); tensors_.pop_front(), next_row_ = 0) {
      const auto& [tensor, chunk_field, beside] = tensors_.front();
      const v1::TensorInfo& info = tensor->info();
      const int64_t width = info.shape_size() < 2 ? 1 : *info.shape().rbegin();
      const int64_t values = ElementCount(info.shape());
      if (next_row_ * width >= values) continue;
      const int64_t row_bytes = width * DtypeSize(info.dtype());
      const int64_t rows =
          std::min(RowsPerChunk(row_bytes), values / width - next_row_);
      POSENC_ASSIGN_OR_RETURN(
          SharedBytes bytes,
          tensor->Share(next_row_ * row_bytes, rows * row_bytes));
      Frame frame = ChunkFrame(chunk_field, next_row_,
                               CheckedBytes::Of(std::move(bytes)));
      frame.tail = beside;
      next_row_ += rows;
      return frame;
    }
    return std::nullopt;
  }

 private:
  struct Entry {
    std::shared_ptr<TensorSource> tensor;
    int chunk_field;
    std::string beside;
  };

  std::deque<Entry> tensors_;
  int64_t next_row_ = 0;
};

// The data of the job's next chunk, or nothing after the last.
template <typename Message>
absl::StatusOr<std::optional<ScatteredBytes>> ReceiveData(Call& call) {
  POSENC_ASSIGN_OR_RETURN(const auto bytes, call.Receive());
  Message message;
  return bytes.has_value() ? ParseAroundData(*bytes, message) : std::nullopt;
}

// Streams the result of a job that answers a header and then chunks.
template <typename Message>
absl::StatusOr<Response> TensorResponse(
    Call& call, const std::string& format, const std::string& name,
    std::map<std::string, std::string> metadata = {}) {
  POSENC_ASSIGN_OR_RETURN(const ScatteredBytes opening, call.ReceiveOne());
  Message message;
  ParseMessage(opening, message);
  const v1::ResultHeader& header = message.header();

  Response response = {
      .content_type = "application/octet-stream",
      .headers = {{"Content-Disposition",
                   absl::StrCat("attachment; filename=", name, ".", format)},
                  {"Posenc-Fingerprint", header.fingerprint()}}};
  if (header.dropped_rows() > 0) {
    response.headers["Posenc-Dropped-Rows"] =
        absl::StrCat(header.dropped_rows());
  }
  if (format == "safetensors") {
    google::protobuf::util::JsonPrintOptions options;
    options.preserve_proto_field_names = true;
    if (std::string spec; google::protobuf::util::MessageToJsonString(
                              header.spec(), &spec, options)
                              .ok()) {
      metadata["posenc.spec"] = spec;
    }
    metadata["posenc.fingerprint"] = header.fingerprint();
    POSENC_ASSIGN_OR_RETURN(
        response.body,
        BuildSafetensorsHeader({{name, header.tensor()}}, metadata));
  } else if (header.tensor().dtype() == v1::DTYPE_BFLOAT16) {
    return InvalidArgument(
        ".npy cannot hold bfloat16; add ?format=safetensors");
  } else {
    POSENC_ASSIGN_OR_RETURN(response.body, BuildNpyHeader(header.tensor()));
  }
  POSENC_ASSIGN_OR_RETURN(response.streamed_bytes, ByteSize(header.tensor()));

  // Until the response begins, an error can still be explained.
  POSENC_ASSIGN_OR_RETURN(auto first, ReceiveData<Message>(call));
  response.stream = [&call, data = std::move(first)](
                        TakeBytes write) mutable -> absl::Status {
    while (data.has_value()) {
      for (const ByteSpan piece : data->pieces()) {
        POSENC_RETURN_IF_ERROR(write(AsText(piece)));
      }
      call.record().CountSent(data->size());
      data.reset();
      POSENC_ASSIGN_OR_RETURN(data, ReceiveData<Message>(call));
    }
    return absl::OkStatus();
  };
  return response;
}

absl::Status ReadJsonBody(Request& request, Call& call,
                          google::protobuf::Message& message) {
  POSENC_ASSIGN_OR_RETURN(const std::string body,
                          call.ReadMessageBody(request));
  return call.ParseJson(body, message);
}

// `tensor` may be null.
absl::StatusOr<Response> Draw(Call& call, v1::PlotHeader header,
                              std::unique_ptr<TensorSource> tensor) {
  POSENC_RETURN_IF_ERROR(
      CheckUnset(header.has_tensor(), "tensor", kFromTheFile));
  TensorRequests rows;
  if (tensor != nullptr) {
    *header.mutable_tensor() = tensor->info();
    rows.Add(std::move(tensor), v1::PlotRequest::kChunkFieldNumber);
  }
  v1::PlotRequest opening;
  *opening.mutable_header() = std::move(header);
  call.Send(MessageFrame(opening), std::move(rows));

  Response response = {.content_type = "image/svg+xml"};
  while (true) {
    POSENC_ASSIGN_OR_RETURN(const auto bytes, call.Receive());
    if (!bytes.has_value()) return response;
    v1::PlotResponse piece;
    ParseMessage(*bytes, piece);
    response.body += piece.svg();
  }
}

// The dumps of a diagnosis, from the files of a form.
class Dumps {
 public:
  Dumps(Form& form, v1::DiagnoseHeader& header)
      : form_(form), header_(header) {}

  // Does nothing if the form has no such file.
  absl::Status AddIfGiven(const std::string& file, v1::DumpRole role) {
    if (!form_.Has(file)) return absl::OkStatus();
    return Add(role, form_.ReadTensor(file));
  }

  // Also adds the table's sines, from the file `sines` or from its own.
  absl::Status AddTable(const std::string& file, v1::DumpRole role,
                        const std::string& sines, v1::DumpRole sines_role) {
    POSENC_ASSIGN_OR_RETURN(const TensorFile opened, form_.Open(file));
    const TableNames names =
        FindTableNames(opened.names(), form_.TensorName(file));
    POSENC_RETURN_IF_ERROR(
        Add(role, form_.ReadTensor(file, opened, names.table)));
    if (form_.Has(sines) || names.sines.empty()) {
      return AddIfGiven(sines, sines_role);
    }
    return Add(sines_role, form_.ReadTensor(file, opened, names.sines));
  }

  absl::Status Add(v1::DumpRole role, absl::StatusOr<InputTensor> tensor) {
    POSENC_RETURN_IF_ERROR(tensor.status());
    v1::Dump& dump = *header_.add_dumps();
    dump.set_role(role);
    *dump.mutable_info() = tensor->source->info();
    const auto printed = tensor->precision.value_or(PrintedPrecision());
    if (printed.decimal_places) {
      dump.set_decimal_places(*printed.decimal_places);
    }
    if (printed.whole_numbers && IsFloat(dump.info().dtype())) {
      dump.set_decimal_places(0);
    }
    if (printed.significant_digits) {
      dump.set_significant_digits(*printed.significant_digits);
    }
    v1::DiagnoseRequest beside;
    beside.set_role(role);
    requests_.Add(std::move(tensor->source),
                  v1::DiagnoseRequest::kChunkFieldNumber,
                  beside.SerializeAsString());
    return absl::OkStatus();
  }

  TensorRequests TakeRequests() { return std::move(requests_); }

 private:
  Form& form_;
  v1::DiagnoseHeader& header_;
  TensorRequests requests_;
};

}  // namespace

absl::StatusOr<Response> AnswerTable(Request& request, Call& call) {
  POSENC_ASSIGN_OR_RETURN(const std::string format, WantedFormat(request));
  v1::GetTableRequest wanted;
  POSENC_RETURN_IF_ERROR(ReadJsonBody(request, call, wanted));
  POSENC_RETURN_IF_ERROR(CheckUnset(wanted.has_resume(), "resume", kWholeFile));
  call.Send(MessageFrame(wanted));
  std::map<std::string, std::string> metadata;
  if (wanted.positions().has_range()) {
    metadata["posenc.start"] = absl::StrCat(wanted.positions().range().start());
  }
  return TensorResponse<v1::GetTableResponse>(call, format, "table",
                                              std::move(metadata));
}

absl::StatusOr<Response> AnswerEncode(Request& request, Call& call) {
  POSENC_ASSIGN_OR_RETURN(const std::string format, WantedFormat(request));
  POSENC_ASSIGN_OR_RETURN(Form form, Form::Read(request, call, {"file"}));
  v1::EncodeRequest opening;
  v1::EncodeHeader& header = *opening.mutable_header();
  POSENC_RETURN_IF_ERROR(form.ParseHeader(header));
  POSENC_RETURN_IF_ERROR(CheckUnset(header.has_input(), "input", kFromTheFile));
  POSENC_RETURN_IF_ERROR(CheckUnset(header.has_resume(), "resume", kWholeFile));
  POSENC_RETURN_IF_ERROR(
      CheckUnset(header.has_token_positions(), "token_positions",
                 "HTTP takes only shared_positions or sequence_starts"));

  POSENC_ASSIGN_OR_RETURN(InputTensor embeddings, form.ReadTensor("file"));
  *header.mutable_input() = embeddings.source->info();
  TensorRequests rows;
  rows.Add(std::move(embeddings.source), v1::EncodeRequest::kChunkFieldNumber);
  call.Send(MessageFrame(opening), std::move(rows));
  POSENC_ASSIGN_OR_RETURN(Response response, TensorResponse<v1::EncodeResponse>(
                                                 call, format, "embeddings"));
  form.AddNotes(response);
  return response;
}

absl::StatusOr<Response> AnswerDiagnose(Request& request, Call& call) {
  POSENC_RETURN_IF_ERROR(CheckNoQuery(request));
  POSENC_ASSIGN_OR_RETURN(
      Form form, Form::Read(request, call,
                            {"file", "sines", "against", "against-sines",
                             "before", "table"}));
  v1::DiagnoseRequest opening;
  v1::DiagnoseHeader& header = *opening.mutable_header();
  POSENC_RETURN_IF_ERROR(form.ParseHeader(header));
  POSENC_RETURN_IF_ERROR(
      CheckUnset(!header.dumps().empty(), "dumps", kFromTheFile));

  Dumps dumps(form, header);
  if (form.Has("before") && !form.Has("sines")) {
    POSENC_RETURN_IF_ERROR(
        dumps.Add(v1::DUMP_ROLE_SUBJECT, form.ReadTensor("file")));
  } else {
    POSENC_RETURN_IF_ERROR(dumps.AddTable(
        "file", v1::DUMP_ROLE_SUBJECT, "sines", v1::DUMP_ROLE_SUBJECT_SINES));
  }
  if (form.Has("against") || form.Has("against-sines")) {
    POSENC_RETURN_IF_ERROR(dumps.AddTable("against", v1::DUMP_ROLE_AGAINST,
                                          "against-sines",
                                          v1::DUMP_ROLE_AGAINST_SINES));
  }
  POSENC_RETURN_IF_ERROR(dumps.AddIfGiven("before", v1::DUMP_ROLE_BEFORE));
  POSENC_RETURN_IF_ERROR(
      dumps.AddIfGiven("table", v1::DUMP_ROLE_LEARNED_TABLE));
  call.Send(MessageFrame(opening), dumps.TakeRequests());

  POSENC_ASSIGN_OR_RETURN(const ScatteredBytes bytes, call.ReceiveOne());
  v1::DiagnoseResponse answer;
  ParseMessage(bytes, answer);
  Response response = {.content_type = "application/json"};
  POSENC_ASSIGN_OR_RETURN(response.body, call.ToJson(answer.diagnosis()));
  form.AddNotes(response);
  return response;
}

absl::StatusOr<Response> AnswerPlot(Request& request, Call& call) {
  POSENC_RETURN_IF_ERROR(CheckNoQuery(request));
  v1::PlotHeader header;
  if (!request.is_form()) {
    absl::Status status = ReadJsonBody(request, call, header);
    if (status.ok()) return Draw(call, std::move(header), nullptr);
    if (!absl::IsInvalidArgument(status)) return status;
    return InvalidArgument(
        status.message(),
        ". To draw a file, send a form, as with `curl -F file=@table.npy`");
  }
  POSENC_ASSIGN_OR_RETURN(Form form, Form::Read(request, call, {"file"}));
  POSENC_RETURN_IF_ERROR(form.ParseHeader(header));
  InputTensor tensor;
  if (form.Has("file")) {
    POSENC_ASSIGN_OR_RETURN(tensor, form.ReadTensor("file"));
    if (header.tensor_name().empty()) {
      header.set_tensor_name(Printable(form.FileName("file").substr(0, 100)));
    }
  }
  POSENC_ASSIGN_OR_RETURN(Response response, Draw(call, std::move(header),
                                                  std::move(tensor.source)));
  form.AddNotes(response);
  return response;
}

}  // namespace posenc::http
