// Fetches a table from posenc and encodes a tensor with it, using stock gRPC.
package main

//go:generate go -C ../../go generate

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "posenc/v1"
)

const (
	batch, length, dim = 2, 4096, 512

	rowBytes     = dim * 4
	rowsPerChunk = (1 << 20) / rowBytes // A message may be 4 MiB at most.
)

// The encoding of the Transformer paper.
var spec = &pb.EncodingSpec{
	Family: &pb.EncodingSpec_Sinusoidal{Sinusoidal: &pb.SinusoidalSpec{Dim: dim}},
}

// A tensor's data is little-endian and row-major.
type tensor struct {
	info *pb.TensorInfo
	data []byte
}

type response interface {
	GetHeader() *pb.ResultHeader
	GetChunk() *pb.Chunk
}

// collect reads a header and the chunks that follow it.
func collect[R response](receive func() (R, error)) (tensor, error) {
	var result tensor
	for {
		message, err := receive()
		if err == io.EOF {
			return result, nil
		}
		if err != nil {
			return tensor{}, err
		}
		if header := message.GetHeader(); header != nil {
			result.info = header.GetTensor()
		}
		result.data = append(result.data, message.GetChunk().GetData()...)
	}
}

func getTable(ctx context.Context, client pb.EncodingServiceClient) (tensor, error) {
	stream, err := client.GetTable(ctx, &pb.GetTableRequest{
		Spec: spec,
		Positions: &pb.Positions{
			Kind: &pb.Positions_Range{Range: &pb.PositionRange{Length: length}},
		},
	})
	if err != nil {
		return tensor{}, err
	}
	return collect(stream.Recv)
}

// encode returns x * sqrt(dim) + table.
func encode(ctx context.Context, client pb.EncodingServiceClient, x tensor) (tensor, error) {
	stream, err := client.Encode(ctx)
	if err != nil {
		return tensor{}, err
	}
	// The server stops reading unless its answers are taken, so send and read at once.
	// If a Send fails, Recv says why.
	go func() {
		defer stream.CloseSend()
		header := &pb.EncodeHeader{Spec: spec, Input: x.info, Scale: proto.Float64(math.Sqrt(dim))}
		if stream.Send(&pb.EncodeRequest{Header: header}) != nil {
			return
		}
		var row int64
		for data := range slices.Chunk(x.data, rowsPerChunk*rowBytes) {
			chunk := &pb.Chunk{FirstRow: row, Data: data}
			if stream.Send(&pb.EncodeRequest{Chunk: chunk}) != nil {
				return
			}
			row += rowsPerChunk
		}
	}()
	return collect(stream.Recv)
}

// embeddings stands in for a model's.
func embeddings() tensor {
	x := tensor{info: &pb.TensorInfo{
		Dtype: pb.Dtype_DTYPE_FLOAT32,
		Shape: []int64{batch, length, dim},
	}}
	for i := range batch * length * dim {
		x.data = binary.LittleEndian.AppendUint32(x.data, math.Float32bits(float32(i%251)/256))
	}
	return x
}

func report(name string, t tensor) {
	last := math.Float32frombits(binary.LittleEndian.Uint32(t.data[len(t.data)-4:]))
	shape := strings.ReplaceAll(fmt.Sprint(t.info.GetShape()), " ", ", ")
	fmt.Printf("%s %s ends in %.6f, SHA-256 %x\n", name, shape, last, sha256.Sum256(t.data))
}

func main() {
	connection, err := connect()
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()
	client := pb.NewEncodingServiceClient(connection)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ctx = withToken(ctx)

	table, err := getTable(ctx, client)
	if err != nil {
		log.Fatal(err)
	}
	report("table", table)

	encoded, err := encode(ctx, client, embeddings())
	if err != nil {
		log.Fatal(err)
	}
	report("encoded", encoded)
}
