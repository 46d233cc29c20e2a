package graph

import (
	"crypto/sha256"
	encoding "encoding/binary"
	"fmt"
	"math"
	"runtime"
	"sync"
	"weak"
)

type digest [sha256.Size]byte

// realized maps the digest of a sketch to its Func, for as long as something else holds that.
var realized sync.Map

// mostRealized is the count of nodes past which Shared keeps the sketch. It compiles to the same program, and
// gorgonia would take some ten seconds for each hundred thousand nodes. The tape backend builds its own graphs.
const mostRealized = 1 << 13

// Shared is Define, but returns an equal function that is still in use rather than build it again.
// A sweep's points ask for the same graphs, and gorgonia takes most of a small run's set-up.
func Shared(body func(args ...Expr) Expr, sizes ...int) (*Func, error) {
	sketch, err := Sketch(body, sizes...)
	if err != nil {
		return nil, err
	}
	if len(sketch.Nodes) > mostRealized {
		return sketch, nil
	}
	key := sketch.digest()
	if held, ok := realized.Load(key); ok {
		if f := held.(weak.Pointer[Func]).Value(); f != nil {
			return f, nil
		}
	}
	f, err := sketch.Realize()
	if err != nil {
		return nil, err
	}
	held := weak.Make(f)
	realized.Store(key, held)
	runtime.AddCleanup(f, func(key digest) { realized.CompareAndDelete(key, held) }, key)
	return f, nil
}

func (f *Func) digest() digest {
	hash := sha256.New()
	text := appendList(nil, []int{f.Args, f.Result})
	for _, n := range f.Nodes {
		text = appendList(text, []int{int(n.Kind), int(n.Op), n.Size, n.First, n.Network.Inputs, n.Network.Outputs, len(n.Values)})
		text = appendList(appendList(appendList(text, n.Operands), n.Index), n.Network.Hidden)
		for _, value := range n.Values {
			text = encoding.LittleEndian.AppendUint64(text, math.Float64bits(value))
		}
		if n.Table != nil {
			text = append(text, n.Table.Digest[:]...)
		}
		if n.Loop != nil {
			text = fmt.Append(text, n.Loop.Count, n.Loop.Stops, n.Loop.Body.digest())
		}
		hash.Write(text)
		text = text[:0]
	}
	return digest(hash.Sum(nil))
}

func appendList[T int | int32](text []byte, list []T) []byte {
	text = encoding.AppendVarint(text, int64(len(list)))
	for _, n := range list {
		text = encoding.AppendVarint(text, int64(n))
	}
	return text
}
