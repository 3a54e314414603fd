// The rules of a Plot stream. tests/e2e reads the figures back.

#include "posenc/v1/inspect_service.grpc.pb.h"
#include "tests/support/test_server.h"

namespace posenc {
namespace {

using testing::HasSubstr;

class PlotCallTest : public testing::Test {
 protected:
  static v1::PlotRequest Opening(const std::string& fields) {
    return Proto<v1::PlotRequest>("header {" + fields + "}");
  }

  static v1::PlotRequest Rows(int first_row, const std::vector<float>& values) {
    v1::PlotRequest request;
    request.mutable_chunk()->set_first_row(first_row);
    request.mutable_chunk()->set_data(absl::StrCat(AsText(AsBytes(values))));
    return request;
  }

  absl::StatusOr<std::string> Plot(
      const std::vector<v1::PlotRequest>& requests) {
    grpc::ClientContext context;
    const auto stream = stub.Plot(&context);
    for (const v1::PlotRequest& request : requests) stream->Write(request);
    stream->WritesDone();
    std::string svg;
    for (v1::PlotResponse piece; stream->Read(&piece);) svg += piece.svg();
    POSENC_RETURN_IF_ERROR(FromGrpc(stream->Finish()));
    return svg;
  }

  TestServer server;
  v1::InspectService::Stub stub{server.NewChannel()};
  const v1::PlotRequest rotary =
      Opening("tensor { dtype: DTYPE_FLOAT32 shape: [2, 2, 2] }");
};

TEST_F(PlotCallTest, AChunkMayEndInsideAPosition) {
  const std::string svg =
      ValueOf(Plot({rotary, Rows(0, {1, 2, 3, 4, 5, 6, 7, 8})}));
  EXPECT_THAT(svg, HasSubstr("from 1 to 8"));
  EXPECT_EQ(ValueOf(Plot({rotary, Rows(0, {1, 2}), Rows(1, {}),
                          Rows(1, {3, 4, 5, 6}), Rows(3, {7, 8})})),
            svg);
}

TEST_F(PlotCallTest, AStreamMustMatchItsHeader) {
  EXPECT_THAT(Plot({}), IsInvalid("no request"));
  EXPECT_THAT(Plot({Rows(0, {1, 2})}), IsInvalid("header is not set"));
  EXPECT_THAT(Plot({rotary, rotary}), IsInvalid("header is set again"));
  EXPECT_THAT(Plot({rotary, Rows(0, {1, 2})}), IsInvalid("ended after 1 rows"));
  EXPECT_THAT(Plot({rotary, Rows(0, std::vector<float>(10))}),
              IsInvalid("5 rows"));
  EXPECT_THAT(
      Plot(
          {Opening(
               "spec { alibi { heads: 1 } } positions { range { length: 1 } }"),
           Rows(0, {1})}),
      IsInvalid("declares no tensor"));
  v1::PlotRequest damaged = Rows(0, {1, 2});
  damaged.mutable_chunk()->set_checksum(1);
  EXPECT_THAT(Plot({rotary, damaged}), Fails(absl::StatusCode::kDataLoss));
}

TEST_F(PlotCallTest, ABadHeaderIsRefusedBeforeAnyRow) {
  const auto refusal = [&](const std::string& fields) {
    return Plot({Opening(fields)});
  };
  const std::string tensor = "tensor { dtype: DTYPE_FLOAT32 shape: ";
  EXPECT_THAT(refusal(""), IsInvalid("a spec or a tensor"));
  EXPECT_THAT(refusal(tensor + "1 } spec {}"), IsInvalid("not both"));
  EXPECT_THAT(refusal(tensor + "[] }"), IsInvalid("shape []"));
  EXPECT_THAT(refusal(tensor + "[3, 4, 5] }"), IsInvalid("one sequence"));
  EXPECT_THAT(refusal(tensor + "[65537, 65536] }"), IsInvalid("4294967296"));
  EXPECT_THAT(refusal(tensor + "2 } positions { reals { values: [0, nan] } }"),
              IsInvalid("positions", "nan"));
  EXPECT_THAT(refusal(tensor + "2 } diagnosis {}"),
              IsInvalid("diagnosis is set"));
  EXPECT_THAT(refusal("kind: PLOT_KIND_ERROR diagnosis {}"),
              IsInvalid("want_error_map"));
}

TEST_F(PlotCallTest, AnErrorMapMustAddUp) {
  const auto draw = [&](const std::string& sizes) {
    return Plot(
        {Opening("kind: PLOT_KIND_ERROR diagnosis { error_map { " + sizes +
                 " channels_per_cell: 1 errors: [0, 0.5] } }")});
  };
  EXPECT_THAT(ValueOf(draw("rows: 7 channels: 1 rows_per_cell: 4")),
              HasSubstr("0.5, at rows 4 to 6, channel 0"));
  for (const char* sizes :
       {"rows: 7 channels: 2 rows_per_cell: 4", "rows: 2 channels: 1",
        "rows: -2 channels: -1 rows_per_cell: 1",
        "rows: 9223372036854775807 channels: 1 rows_per_cell: 2"}) {
    EXPECT_THAT(draw(sizes), IsInvalid("as Diagnose returned it")) << sizes;
  }
}

TEST_F(PlotCallTest, TheServerEscapesTextThatAStockClientDoesNot) {
  EXPECT_THAT(ValueOf(Plot({Opening(R"(title: "<\001\357\277\277&"
                               tensor { dtype: DTYPE_FLOAT32 shape: 1 })"),
                            Rows(0, {1})})),
              HasSubstr(R"(<title>&lt;\x01\xef\xbf\xbf&amp;</title>)"));
}

}  // namespace
}  // namespace posenc
