package export

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Opset 13 and its file version, 7, are old enough for every maintained runtime.
const (
	onnxOpset     = 13
	onnxIRVersion = 7
)

// The element types of onnx.proto.
const (
	onnxFloat  = 1
	onnxInt32  = 6
	onnxInt64  = 7
	onnxDouble = 11
)

// message is an encoded protobuf message. The field numbers in this file are those of onnx.proto.
type message []byte

func (m message) integer(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) nested(field protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, value string) message {
	return m.nested(field, message(strings.ToValidUTF8(value, "\uFFFD")))
}

// tensor names a value of an ONNX graph.
type tensor string

// onnxGraph is a GraphProto in the making.
type onnxGraph struct {
	body    message
	tensors int
	real    int // the element type that it computes in
	tables  map[[sha256.Size]byte]tensor
}

func (g *onnxGraph) fresh() tensor {
	g.tensors++
	return tensor(fmt.Sprint("v", g.tensors))
}

// emit appends a NodeProto, with one integer attribute unless its name is "".
func (g *onnxGraph) emit(output tensor, op, attribute string, value int, inputs ...tensor) tensor {
	var node message
	for _, input := range inputs {
		node = node.text(1, string(input))
	}
	node = node.text(2, string(output)).text(4, op)
	if attribute != "" {
		const integerType = 2
		node = node.nested(5, message{}.text(1, attribute).integer(3, value).integer(20, integerType))
	}
	g.body = g.body.nested(1, node)
	return output
}

func (g *onnxGraph) node(op string, inputs ...tensor) tensor {
	return g.emit(g.fresh(), op, "", 0, inputs...)
}

func (g *onnxGraph) along(axis int, op string, inputs ...tensor) tensor {
	return g.emit(g.fresh(), op, "axis", axis, inputs...)
}

func (g *onnxGraph) cast(x tensor, to int) tensor { return g.emit(g.fresh(), "Cast", "to", to, x) }

// initializer appends a TensorProto of a slice of numbers.
func (g *onnxGraph) initializer(elementType int, values any, shape ...int) tensor {
	var t message
	for _, size := range shape {
		t = t.integer(1, size)
	}
	name := g.fresh()
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // fails only for types of no fixed size
	g.body = g.body.nested(5, t.integer(2, elementType).text(8, string(name)).nested(9, raw))
	return name
}

func (g *onnxGraph) reals(values ...float64) tensor { return g.shaped(values, len(values)) }

func (g *onnxGraph) shaped(values []float64, shape ...int) tensor {
	if g.real == onnxDouble {
		return g.initializer(onnxDouble, values, shape...)
	}
	singles := make([]float32, len(values))
	for i, value := range values {
		singles[i] = float32(value)
	}
	return g.initializer(onnxFloat, singles, shape...)
}

func (g *onnxGraph) integers(values ...int64) tensor {
	return g.initializer(onnxInt64, values, len(values))
}

// port is the ValueInfoProto of a float32 matrix with any number of rows, and these columns.
func port(name tensor, columns []string) message { return typedPort(name, onnxFloat, columns) }

func typedPort(name tensor, elementType int, columns []string) message {
	shape := message{}.nested(1, message{}.text(2, "batch")).nested(1, message{}.integer(1, len(columns)))
	kind := message{}.nested(1, message{}.integer(1, elementType).nested(2, shape))
	return message{}.text(1, string(name)).nested(2, kind).text(3, fmt.Sprintf("%q", columns))
}

// model is the ModelProto of the finished graph. metadata holds keys and values in turn.
func (g *onnxGraph) model(name, doc string, inputs, outputs []message, metadata ...string) []byte {
	graph := g.body.text(2, name)
	for _, input := range inputs {
		graph = graph.nested(11, input)
	}
	for _, output := range outputs {
		graph = graph.nested(12, output)
	}
	m := message{}.integer(1, onnxIRVersion).text(2, "dpgpd").text(6, doc).nested(7, graph).nested(8, message{}.integer(2, onnxOpset))
	for pair := range slices.Chunk(metadata, 2) {
		m = m.nested(14, message{}.text(1, pair[0]).text(2, pair[1]))
	}
	return m
}
