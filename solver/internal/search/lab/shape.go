package lab

import (
	"fmt"
	"slices"
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
)

// GivenFeatures stands for those of the user's policy, with its own base law and states.
const GivenFeatures = "given"

// Shape is all of a policy but its weights.
type Shape struct {
	Features string
	Hidden   []int
	Memory   int
	Clock    bool
}

// Affine is the shape that every problem can have.
var Affine = Shape{Features: "affine"}

// Linear holds if the policy is one matrix times its features.
func (s Shape) Linear() bool { return len(s.Hidden) == 0 && s.Memory == 0 }

// Equal compares shapes.
func (s Shape) Equal(t Shape) bool {
	return s.Features == t.Features && slices.Equal(s.Hidden, t.Hidden) && s.Memory == t.Memory && s.Clock == t.Clock
}

// Within reports whether every policy of this shape can be stated in another.
func (s Shape) Within(t Shape) bool {
	narrower := len(s.Hidden) == 0 || len(s.Hidden) == len(t.Hidden)
	for i := 0; narrower && i < len(s.Hidden); i++ {
		narrower = s.Hidden[i] <= t.Hidden[i]
	}
	extended := s.Features == "affine" && (t.Features == "quadratic" || t.Features == "rbf")
	return narrower && (s.Features == t.Features || extended) && s.Memory <= t.Memory && (t.Clock || !s.Clock)
}

// Candidate is a policy, and what is known of it. Its weights are never changed in place, but by a searcher that made them.
type Candidate struct {
	Shape   Shape
	Weights []float64
	At      goal.Estimate
	// Prices holds, by goal, the objective gained per unit of its budget. It is nil where nothing measured them.
	Prices []float64
}

// Same reports whether two candidates are one policy.
func (c Candidate) Same(d Candidate) bool {
	return c.Shape.Equal(d.Shape) && slices.Equal(c.Weights, d.Weights)
}

// family is the simulation, closed by one shape of policy.
type family struct {
	practice
	basis    *features.Basis // nil for GivenFeatures
	given    *feedback.Law
	effort   [uses]float64 // of a step
	programs [uses]func() (*engine.Program, error)
}

// Check reports a shape that the problem cannot have. Every other call takes only shapes that have passed it, or lie within one that has.
func (s *Simulation) Check(shape Shape) error {
	_, err := s.newFamily(shape)
	return err
}

func (s *Simulation) family(shape Shape) *family {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key := fmt.Sprint(shape)
	if s.families[key] == nil {
		s.families[key], _ = s.newFamily(shape) // see Check
	}
	return s.families[key]
}

func (s *Simulation) newFamily(shape Shape) (f *family, err error) {
	spec := *s.Spec
	spec.Hidden, spec.Memory = shape.Hidden, shape.Memory
	closed := &spec
	if shape.Clock {
		if closed, err = spec.WithClock(s.Problem.Horizon); err != nil {
			return nil, err
		}
	}
	switch f = (&family{}); {
	case shape.Features == GivenFeatures:
		law := *s.Given
		law.Problem, law.Hidden, law.Memory, f.given = s.Problem.Name, shape.Hidden, shape.Memory, &law
	case shape.Equal(Affine):
		f.basis = features.Affine(closed)
	default:
		if f.basis, err = features.New(closed, shape.Features); err != nil {
			return nil, err
		}
	}
	loop, err := f.close(closed)
	if err != nil {
		return nil, err
	}
	f.practice = practice{Loop: loop, relaxed: s.relaxed}
	f.effort = f.stepEfforts()
	for of, scan := range []func() engine.Scan{f.Returns, f.scan, f.gradientScan, f.visitScan, f.scatterScan} {
		f.programs[of] = sync.OnceValues(func() (*engine.Program, error) { return lower.Scan(scan()) })
	}
	f.programs[rounded] = sync.OnceValues(func() (*engine.Program, error) {
		scan, err := rounding.AtPorts(f.Spec, f.close)
		if err != nil {
			return nil, err
		}
		return lower.Scan(scan)
	})
	return f, nil
}

func (f *family) close(spec *model.Spec) (*rollout.Loop, error) {
	if f.basis == nil {
		return rollout.OfLaw(spec, f.given)
	}
	return rollout.New(spec, f.basis), nil
}

// Network is that of a shape.
func (s *Simulation) Network(shape Shape) lane.Network { return s.family(shape).Network }

// Zero is the policy whose weights are all 0.
func (s *Simulation) Zero(shape Shape) Candidate {
	return Candidate{Shape: shape, Weights: make([]float64, s.Network(shape).Weights())}
}

// Lift states a policy in a shape that its own is Within. All that is new has weights of 0.
func (s *Simulation) Lift(c Candidate, to Shape) Candidate {
	narrow, wide, lifted := s.family(c.Shape), s.family(to), s.Zero(to)
	var units []int // where each of its units goes
	for j := range narrow.Features {
		if c.Shape.Features == "affine" && j == narrow.Features-1 && to.Clock && !c.Shape.Clock { // the constant follows the clock
			j++
		}
		units = append(units, j)
	}
	for j := range narrow.Memory {
		units = append(units, wide.Features+j)
	}
	layers := wide.Network.Layers()
	for k, width := range c.Shape.Hidden {
		for j := range width {
			units = append(units, layers[k].To+j)
		}
	}
	carry := func(from, onto lane.Layer) {
		for i := range from.Rows {
			row, target := from.Row(c.Weights, i), onto.Row(lifted.Weights, i)
			for j, weight := range row[:from.Columns] {
				target[units[from.From+j]-onto.From] = weight
			}
			copy(target[onto.Columns:], row[from.Columns:])
		}
	}
	carry(narrow.Network.Last(), wide.Network.Last())
	for k, layer := range narrow.Network.Layers() {
		carry(layer, layers[k])
	}
	lifted.At, lifted.Prices = c.At, c.Prices
	return lifted
}

func (l *Lab) placement(f *family) []float64 {
	if f.basis == nil || f.basis.PlacementSize() == 0 {
		return nil
	}
	if l.Placement == nil {
		return f.basis.Place(nil)
	}
	return l.Placement
}

func (l *Lab) params(c Candidate) []float64 {
	return slices.Concat(c.Weights, l.placement(l.family(c.Shape)))
}

// Law is a candidate as a policy that stands alone.
func (l *Lab) Law(c Candidate) (*feedback.Law, error) {
	f := l.family(c.Shape)
	if f.basis != nil {
		return f.basis.Law(l.placement(f), c.Weights)
	}
	law := *f.given
	law.Weights = slices.Clone(c.Weights)
	return &law, nil
}

// GivenPolicy is the user's, which there must be.
func (s *Simulation) GivenPolicy() Candidate {
	return Candidate{Shape: Shape{Features: GivenFeatures, Hidden: s.Given.Hidden, Memory: s.Given.Memory}, Weights: s.Given.Weights}
}
