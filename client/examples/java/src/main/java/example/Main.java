package example;

import com.google.protobuf.ByteString;
import io.grpc.ManagedChannel;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import posenc.v1.Chunk;
import posenc.v1.Dtype;
import posenc.v1.EncodeHeader;
import posenc.v1.EncodeRequest;
import posenc.v1.EncodingServiceGrpc;
import posenc.v1.EncodingServiceGrpc.EncodingServiceBlockingV2Stub;
import posenc.v1.EncodingSpec;
import posenc.v1.GetTableRequest;
import posenc.v1.PositionRange;
import posenc.v1.Positions;
import posenc.v1.SinusoidalSpec;
import posenc.v1.TensorInfo;

/** Fetches a table from posenc and encodes a tensor with it, using stock gRPC. */
public final class Main {
  private static final int BATCH = 2;
  private static final int LENGTH = 4096;
  private static final int DIM = 512;

  private static final int ROW_BYTES = DIM * Float.BYTES;
  private static final int CHUNK_BYTES = 512 * ROW_BYTES; // A message may be 4 MiB at most.

  /** The encoding of the Transformer paper. */
  private static final EncodingSpec SPEC =
      EncodingSpec.newBuilder().setSinusoidal(SinusoidalSpec.newBuilder().setDim(DIM)).build();

  /** The data is little-endian and row-major. */
  private record Tensor(TensorInfo info, ByteString data) {}

  private static Tensor getTable(EncodingServiceBlockingV2Stub client)
      throws InterruptedException, StatusException {
    var positions = Positions.newBuilder().setRange(PositionRange.newBuilder().setLength(LENGTH));
    var call =
        client.getTable(GetTableRequest.newBuilder().setSpec(SPEC).setPositions(positions).build());

    TensorInfo info = call.read().getHeader().getTensor();
    ByteString data = ByteString.EMPTY;
    while (call.hasNext()) {
      data = data.concat(call.read().getChunk().getData());
    }
    return new Tensor(info, data);
  }

  /** Returns x * sqrt(dim) + table. */
  private static Tensor encode(EncodingServiceBlockingV2Stub client, Tensor x)
      throws InterruptedException, StatusException {
    var call = client.encode();
    // The server stops reading unless its answers are taken, so send and read at once.
    new Thread(() -> send(x, call)).start();

    TensorInfo info = call.read().getHeader().getTensor();
    ByteString data = ByteString.EMPTY;
    while (call.hasNext()) {
      data = data.concat(call.read().getChunk().getData());
    }
    return new Tensor(info, data);
  }

  private static void send(Tensor x, BlockingClientCall<EncodeRequest, ?> call) {
    var header = EncodeHeader.newBuilder().setSpec(SPEC).setInput(x.info).setScale(Math.sqrt(DIM));
    try {
      call.write(EncodeRequest.newBuilder().setHeader(header).build());
      for (int start = 0; start < x.data.size(); start += CHUNK_BYTES) {
        ByteString rows = x.data.substring(start, Math.min(start + CHUNK_BYTES, x.data.size()));
        var chunk = Chunk.newBuilder().setFirstRow(start / ROW_BYTES).setData(rows);
        call.write(EncodeRequest.newBuilder().setChunk(chunk).build());
      }
      call.halfClose();
    } catch (InterruptedException | StatusException e) {
      call.cancel("could not send the embeddings", e); // The reader reports it.
    }
  }

  /** Stands in for a model's. */
  private static Tensor embeddings() {
    var data = ByteBuffer.allocate(BATCH * LENGTH * ROW_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; data.hasRemaining(); i++) {
      data.putFloat(i % 251 / 256f);
    }
    var info = TensorInfo.newBuilder().setDtype(Dtype.DTYPE_FLOAT32);
    info.addShape(BATCH).addShape(LENGTH).addShape(DIM);
    return new Tensor(info.build(), ByteString.copyFrom(data.flip()));
  }

  private static void report(String name, Tensor tensor) throws NoSuchAlgorithmException {
    byte[] bytes = tensor.data.toByteArray();
    var values = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    System.out.printf(
        Locale.ROOT,
        "%s %s ends in %.6f, SHA-256 %s%n",
        name,
        tensor.info.getShapeList(),
        values.get(values.limit() - 1),
        HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes)));
  }

  public static void main(String[] args) throws Exception {
    ManagedChannel channel = Connection.open();
    try {
      var client =
          EncodingServiceGrpc.newBlockingV2Stub(channel).withDeadlineAfter(1, TimeUnit.MINUTES);
      report("table", getTable(client));
      report("encoded", encode(client, embeddings()));
    } finally {
      channel.shutdownNow();
    }
  }
}
