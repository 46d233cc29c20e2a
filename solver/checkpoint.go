package solver

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/auto"
)

// autoEdition follows the method's name in the checkpoints of today's auto.
const autoEdition = "/7"

// StartsAgain reports whether a checkpoint is of an earlier release's search. Restore then starts the search
// again, so give the policy that was saved with it as Settings.Init.
func StartsAgain(checkpoint []byte) bool {
	var name string
	return gob.NewDecoder(bytes.NewReader(checkpoint)).Decode(&name) == nil && strings.HasPrefix(name, "auto") && name != "auto"+autoEdition
}

// fingerprint tells a problem from others. It leaves out what a later version may compile differently.
func (t *Trainer) fingerprint() [sha256.Size]byte {
	s := t.spec
	text := fmt.Appendln(nil, s.Discount, s.Horizon, s.States, s.EpisodeNoises, s.Actions, s.Noises, s.Min, s.Max, s.ObsSize, s.Hidden, s.Memory, t.settings.Features, *t.settings.Seed)
	if s.Clock != nil {
		text = fmt.Appendln(text, *s.Clock)
	}
	if s.Choices != nil {
		text = fmt.Appendln(text, s.Choices)
	}
	for _, signal := range s.Signals {
		if text = fmt.Appendln(text, signal.Name, signal.Sign, signal.Bound, signal.Within, signal.Over); signal.Worst > 0 {
			text = fmt.Appendln(text, signal.Worst)
		}
	}
	return sha256.Sum256(text)
}

// Checkpoint returns all that Restore needs to go on with the same bits.
func (t *Trainer) Checkpoint() ([]byte, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	name := t.settings.Method
	if name == "auto" {
		name += autoEdition
	}
	var data bytes.Buffer
	encoder := gob.NewEncoder(&data)
	err := errors.Join(encoder.Encode(name), encoder.Encode(t.elapsed), encoder.Encode(t.method.State()), encoder.Encode(identity{t.fingerprint(), probe(t.spec)}))
	return data.Bytes(), err
}

// Restore goes back to a checkpoint of a trainer with the same problem and settings, and refuses any other.
func (t *Trainer) Restore(checkpoint []byte) error {
	if err := t.check(); err != nil {
		return err
	}
	var name string
	var elapsed time.Duration
	decoder := gob.NewDecoder(bytes.NewReader(checkpoint))
	if err := errors.Join(decoder.Decode(&name), decoder.Decode(&elapsed)); err != nil {
		return damaged(err)
	}
	if name, _, _ = strings.Cut(name, "/"); name != t.settings.Method {
		return fault.Input("the checkpoint is of the method %.20q, not %q", name, t.settings.Method)
	}
	if m, ok := t.method.(*auto.Auto); ok && StartsAgain(checkpoint) {
		var done struct {
			Iterations int
			Steps      int64
		}
		if err := decoder.Decode(&done); err != nil {
			return damaged(err)
		}
		return m.Inherit(done.Iterations, done.Steps)
	}
	state := reflect.ValueOf(t.method.State()).Elem()
	restored := reflect.New(state.Type())
	if err := decoder.DecodeValue(restored); err != nil {
		return damaged(err)
	}
	var of identity
	if err := decoder.Decode(&of); err != nil && !errors.Is(err, io.EOF) { // the first release wrote none
		return damaged(err)
	} else if err == nil && !of.matches(identity{t.fingerprint(), probe(t.spec)}) {
		return fault.Input("the checkpoint is of another problem, or of other settings")
	}
	state.Set(restored.Elem())
	t.elapsed = elapsed
	return nil
}

func damaged(err error) error { return fmt.Errorf("the checkpoint is damaged: %w", err) }

// identity ties a checkpoint to its problem: by its outline, and by the values of its functions at one point.
type identity struct {
	Fingerprint [sha256.Size]byte
	Values      []float64
}

func (i identity) matches(other identity) bool {
	return i.Fingerprint == other.Fingerprint && slices.EqualFunc(i.Values, other.Values, func(a, b float64) bool {
		return scalar.EqualWithinAbsOrRel(a, b, 1e-300, 1e-9) || math.IsNaN(b) // a comparison with NaN once gave 0
	})
}

// probe takes one step of a problem from fixed draws.
func probe(s *model.Spec) []float64 {
	ramp := func(size int) graph.Expr {
		values := make([]float64, size)
		for i := range values {
			values[i] = (float64(i) + 0.7) / float64(size+1)
		}
		return graph.Vector(values...)
	}
	x, action, t := s.Init.Call(ramp(s.Init.Uniforms), ramp(s.Init.Normals)), ramp(s.ActionSize), graph.Vector(0)
	noise := s.Noise.Call(x, t, ramp(s.Noise.Uniforms), ramp(s.Noise.Normals))
	next := s.Next.Call(x, action, noise, t)
	values, _ := graph.Values(graph.Concat(x, next, s.Next.Call(next, action, noise, t), s.Observe.Call(next, noise, t), s.Score.Call(next, action, noise, t)))
	return values
}
