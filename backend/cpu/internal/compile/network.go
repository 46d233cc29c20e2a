package compile

import (
	"iter"
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// NoParam stands in Image.Weights for a 0, and in Image.Sums for a sum that is not wanted.
const NoParam = -1

// matrixKey names a matrix of a network. Every routine that runs it shares its packed weights.
type matrixKey struct {
	first, rows, columns, stride int // of the layer, among the params
	transposed                   bool
	last, lastRows, lastStride   int // where the outputs' rows are, for a transposed matrix
}

// placedCall is a call, with the places of its weights among the params and of its part of a record.
type placedCall struct {
	*lane.Call
	first, tape int
	taped       bool
}

func (l *lowering) placeCall(call *lane.Call) placedCall {
	p := placedCall{Call: call, first: call.First}
	if l.pass != passPlain {
		p.tape, p.taped = l.record.calls[call]
	}
	if call.Fixed != nil {
		if _, known := l.fixedAt[call.Fixed.Digest]; !known {
			l.fixedAt[call.Fixed.Digest], l.fixed = len(l.fixed), append(l.fixed, call.Fixed.Values...)
		}
		p.first = l.params + l.fixedAt[call.Fixed.Digest]
	}
	return p
}

// call runs a Forward or a Backward in the workspace, and moves its results out.
func (l *lowering) call(v lane.Ref) {
	in := &l.source[v]
	call, results := l.placeCall(in.Call), l.units+in.Call.Units()
	switch {
	case in.Op == lane.Backward:
		l.backward(call)
		results = l.units
	case isRestored(in, l.pass):
		l.convey(code.Restore, call.recorded(call.Units()), fixedSlot(results), call.Outputs)
	default:
		l.forward(call)
	}
	l.takeResults(v, results)
}

// takeResults moves the Elements of a call or a loop out of the slots from results on.
func (l *lowering) takeResults(v lane.Ref, results int) {
	for element := int(v); element < len(l.source); element++ {
		if e := &l.source[element]; e.Op == lane.Element && e.Args[0] == v && l.facts[element].uses > 0 {
			l.emit(code.Load, slot(results+int(e.Index)), operand{})
			l.places[element] = l.store()
		}
	}
}

// recorded is where the tape has a network's unit. The outputs follow the units.
func (call placedCall) recorded(unit int) operand { return fixedSlot(call.tape + unit) }

func (l *lowering) push(in instr) {
	l.list, l.held = append(l.list, in), nothing
}

func (l *lowering) convey(op code.Op, from, to operand, count int) {
	l.push(instr{op: op, a: from, dst: to, count: count})
}

// gather stores values side by side.
func (l *lowering) gather(values []lane.Ref, first int) {
	for i, v := range values {
		l.load(v)
		l.list = append(l.list, instr{op: code.Store, dst: fixedSlot(first + i)})
	}
}

// blocks cuts rows into runs no taller than the registers allow.
func (c *compiler) blocks(rows int) iter.Seq2[int, int] { return code.Cut(rows, c.shape.Height) }

// pack lays a matrix out for Rows: for each block, its starting values and then its columns. Column -1 is the start.
func (c *compiler) pack(key matrixKey, rows, columns int, param func(row, column int) int) int {
	if first, ok := c.packed[key]; ok {
		return first
	}
	c.packed[key] = len(c.weights)
	for top, height := range c.blocks(rows) {
		for i := range height * (columns + 1) {
			c.weights = append(c.weights, int32(param(top+i%height, i/height-1)))
		}
	}
	return c.packed[key]
}

func (l *lowering) forward(call placedCall) {
	l.gather(call.Operands, l.units)
	hidden := code.RowsRamp
	if call.taped {
		hidden = code.RowsRecord
		l.convey(code.Save, fixedSlot(l.units), call.recorded(0), call.Inputs)
	}
	for _, layer := range call.Layers() {
		l.multiplyBy(hidden, call, layer)
	}
	l.multiplyBy(code.Rows, call, call.Last())
	if call.taped {
		l.convey(code.Save, fixedSlot(l.units+call.Units()), call.recorded(call.Units()), call.Outputs)
	}
}

// multiplyBy runs a layer's product.
func (l *lowering) multiplyBy(op code.Op, call placedCall, layer lane.Layer) {
	first := call.first + layer.First
	packed := l.pack(matrixKey{first: first, rows: layer.Rows, columns: layer.Columns, stride: layer.Stride}, layer.Rows, layer.Columns, func(row, column int) int {
		if column < 0 && layer.Stride == layer.Columns {
			return NoParam
		}
		return first + row*layer.Stride + (column+layer.Stride)%layer.Stride
	})
	for top, height := range l.blocks(layer.Rows) {
		l.push(instr{
			op: op.Tall(height), a: fixedSlot(l.units + layer.From), count: layer.Columns, tape: call.recorded(layer.To + top),
			b: operand{region: inWeights, n: packed + top*(layer.Columns+1)}, dst: fixedSlot(l.units + layer.To + top),
		})
	}
}

// backward uses the record up: each hidden unit on the tape becomes its ramp, for Outer to read there.
func (l *lowering) backward(call placedCall) {
	l.gather(call.Operands[1:], l.units+call.Units())
	var above lane.Layer // the hidden layer that reads this one
	for _, layer := range slices.Backward(call.Layers()) {
		biases := len(l.sums)
		for row := range layer.Rows {
			bias := call.first + layer.First + row*layer.Stride + layer.Columns
			if call.Fixed != nil { // RowsBack sums it anyway, which costs next to nothing
				bias = NoParam
			}
			l.sums = append(l.sums, int32(bias))
		}
		l.pull(code.RowsBack, call, layer.To, layer.Rows, above, biases)
		l.addOuter(call, columnsOf(call.Last(), layer.To, layer.Rows)) // while those units are in the L1 cache
		l.addOuter(call, above)
		above = layer
	}
	l.pull(code.Rows, call, 0, call.Inputs, above, 0)
	l.addOuter(call, above)
	l.addOuter(call, columnsOf(call.Last(), 0, call.Inputs))
}

// columnsOf is the part of a layer that reads a run of units.
func columnsOf(layer lane.Layer, unit, count int) lane.Layer {
	layer.First, layer.From, layer.Columns = layer.First+unit-layer.From, unit, count
	return layer
}

// pull gives a run of units their adjoints, from those of the outputs and of the layer above.
func (l *lowering) pull(op code.Op, call placedCall, unit, count int, above lane.Layer, biases int) {
	last, columns := call.Last(), call.Outputs+above.Rows
	key := matrixKey{call.first + above.First, above.Rows, count, above.Stride, true, call.first + unit, last.Rows, last.Stride}
	packed := l.pack(key, count, columns, func(row, column int) int {
		switch {
		case column < 0:
			return NoParam
		case column < last.Rows:
			return key.last + column*last.Stride + row
		default:
			return key.first + (column-last.Rows)*above.Stride + row
		}
	})
	for top, height := range l.blocks(count) {
		l.push(instr{
			op: op.Tall(height), a: fixedSlot(l.units + last.To), count: last.Rows, c: fixedSlot(l.units + above.To), more: above.Rows,
			b: operand{region: inWeights, n: packed + top*(columns+1)}, dst: fixedSlot(l.units + unit + top),
			tape: call.recorded(unit + top), sums: operand{region: inSums, n: biases + top},
		})
	}
}

// addOuter adds a layer's adjoints times the units that it reads to the sums of its weights.
func (l *lowering) addOuter(call placedCall, layer lane.Layer) {
	if call.Fixed != nil {
		return
	}
	groups := (layer.Columns + code.BlockWidth - 1) / code.BlockWidth
	for top, height := range l.blocks(layer.Rows) {
		l.push(instr{
			op: code.Outer.Tall(height), a: fixedSlot(l.units + layer.To + top), tape: call.recorded(layer.From),
			sums: operand{region: inSums, n: len(l.sums)}, count: groups,
		})
		for n := range groups * height * code.BlockWidth {
			row, column := top+n/code.BlockWidth%height, n/(height*code.BlockWidth)*code.BlockWidth+n%code.BlockWidth
			param := call.first + layer.First + row*layer.Stride + column
			if column >= layer.Columns {
				param = NoParam
			}
			l.sums = append(l.sums, int32(param))
		}
	}
}
