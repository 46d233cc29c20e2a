package model

import (
	"math"
	"slices"
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
)

// Moved is the outcome of one step.
type Moved struct {
	X graph.Expr
	// Scores holds each signal's value at the step. An adaptive stepping also looks inside the step, for
	// those that take an extreme.
	Scores graph.Expr
	// Strain is that of integrate.Result.
	Strain graph.Expr
}

// Laws stand in for a problem's own, with the same values and other slopes. Of gives them, and may read Extra too.
type Laws struct {
	Of    func(x, a, w, t, extra graph.Expr) graph.Expr
	Extra graph.Expr
}

// motion builds a problem's step. The integrator knows the states with a rate as y, and all the ports as held.
type motion struct {
	laws, scores *graph.Func
	// networks is nil unless a plant that flows has some. Its outputs are held over a step, as the end of w.
	networks *graph.Func
	// score is scores, spoiled by any comparison with NaN, and sound says where laws is not.
	score, sound *graph.Func
	dt           float64
	hasRate      []bool
	flowing      []int // the elements of x that make up y
	// peaked lists the signals that are watched inside a step, and signs is −1 for each whose least is wanted.
	peaked         []int
	signs          []float64
	watched        []integrate.Watched
	outline        *lane.Program
	rate, jacobian func() (*lane.Program, error)
}

func newMotion(s *Spec) (m *motion, err error) {
	m = &motion{laws: s.laws, scores: s.scores, score: s.Score, dt: s.Dt, hasRate: s.HasRate}
	if s.Continuous() {
		if err := m.holdNetworks(); err != nil {
			return nil, err
		}
	}
	if m.sound, err = graph.Sketch(func(args ...graph.Expr) graph.Expr { return m.laws.Sound([]int{0}, args...) }, m.laws.ArgSizes()...); err != nil {
		return nil, err
	}
	for i, has := range s.HasRate {
		if has {
			m.flowing = append(m.flowing, i)
		}
	}
	m.rate, m.jacobian = m.ofRate(lower.Func), m.ofRate(lower.Jacobian)
	flows := s.flows()
	for i, signal := range s.Signals {
		if signal.Over.Extreme() && flows[s.Scores.Outputs[i]] {
			m.peaked, m.signs = append(m.peaked, i), append(m.signs, map[bool]float64{false: 1, true: -1}[signal.Over == Min])
			m.watched = append(m.watched, integrate.Watched{Condition: signal.Over == Ever, Size: math.Abs(signal.Bound)})
		}
	}
	if len(m.peaked) == 0 {
		return m, nil
	}
	watch, err := m.onY(func(ports []graph.Expr) graph.Expr { return m.pickWatched(m.scores.Call(ports...)) })
	if err == nil {
		m.outline, err = lower.Func(watch)
	}
	return m, err
}

// holdNetworks takes the networks out of the functions that the integrator calls.
func (m *motion) holdNetworks() error {
	parts, sizes := []**graph.Func{&m.laws, &m.scores, &m.score}, m.laws.ArgSizes()
	if !m.laws.HasNetworks() && !m.scores.HasNetworks() {
		return nil
	}
	joined, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		return graph.Concat(m.laws.Call(args...), m.scores.Call(args...), m.score.Call(args...))
	}, sizes...)
	if err != nil {
		return err
	}
	var rest *graph.Func
	if m.networks, rest, err = joined.CutAtNetworks(); m.networks == nil || err != nil {
		return err
	}
	first := 0
	for _, part := range parts {
		size := (*part).Size()
		if *part, err = graph.Sketch(func(args ...graph.Expr) graph.Expr {
			w := graph.Read(args[2])
			return rest.Call(args[0], args[1], w.Take(sizes[2]), args[3], w.Take(m.networks.Size())).Slice(first, first+size)
		}, sizes[0], sizes[1], sizes[2]+m.networks.Size(), 1); err != nil {
			return err
		}
		first += size
	}
	return nil
}

// ofRate compiles something of the rate when it is first needed.
func (m *motion) ofRate(compile func(*graph.Func) (*lane.Program, error)) func() (*lane.Program, error) {
	return sync.OnceValues(func() (*lane.Program, error) {
		rate, err := m.onY(func(ports []graph.Expr) graph.Expr { return m.pickY(m.laws.Call(ports...)) })
		if err != nil {
			return nil, err
		}
		return compile(rate)
	})
}

func (m *motion) heldSize() (size int) {
	for _, port := range m.laws.ArgSizes() {
		size += port
	}
	return size
}

// onY is a value of the ports, as a function of (y, held).
func (m *motion) onY(value func(ports []graph.Expr) graph.Expr) (*graph.Func, error) {
	return graph.Sketch(func(args ...graph.Expr) graph.Expr { return value(m.ports(args[0], args[1])) }, len(m.flowing), m.heldSize())
}

// ports is (x, a, w, t) at some y.
func (m *motion) ports(y, held graph.Expr) (ports []graph.Expr) {
	parts := graph.Read(held)
	for _, size := range m.laws.ArgSizes() {
		ports = append(ports, parts.Take(size))
	}
	ports[0] = replaced(ports[0], m.flowing, y)
	return ports
}

// replaced is x with other values at some places, which are in order.
func replaced(x graph.Expr, places []int, values graph.Expr) graph.Expr {
	return graph.Gather(graph.Concat(x, values), x.Size(), func(i int) int {
		if at, found := slices.BinarySearch(places, i); found {
			return x.Size() + at
		}
		return i
	})
}

func (m *motion) pickY(x graph.Expr) graph.Expr { return graph.Pick(x, m.flowing) }

// pickWatched turns each peaked signal so that its greatest is wanted, and a condition into 0 or 1.
func (m *motion) pickWatched(scores graph.Expr) graph.Expr {
	values := make([]graph.Expr, len(m.peaked))
	for i, signal := range m.peaked {
		if values[i] = scores.At(signal).Mul(m.signs[i]); m.watched[i].Condition {
			values[i] = Truth(values[i])
		}
	}
	return graph.Concat(values...)
}

// Truth is 0 where x is 0, NaN where it is NaN, and otherwise 1.
func Truth(x graph.Expr) graph.Expr { return x.Equal(x).Select(x.Select(1, 0), x) }

// move holds the action, the noise, t and the states that have no rate, while the others flow.
func (m *motion) move(by integrate.Stepping, x, a, w, t graph.Expr, under *Laws) Moved {
	if m.networks != nil { // other laws would call them inside the integrator's loop
		w, under = graph.Concat(w, m.networks.Call(x, a, w, t)), nil
	}
	if under == nil {
		under = &Laws{func(x, a, w, t, _ graph.Expr) graph.Expr { return m.laws.Call(x, a, w, t) }, graph.Vector()}
	}
	laws := func(p []graph.Expr, extra graph.Expr) graph.Expr {
		return graph.Spoil(under.Of(p[0], p[1], p[2], p[3], extra), m.sound.Call(p...))
	}
	moved := Moved{Scores: m.score.Call(x, a, w, t), Strain: graph.Vector()}
	if len(m.flowing) == 0 {
		moved.X = laws([]graph.Expr{x, a, w, t}, under.Extra)
		return moved
	}
	end := integrate.System{
		Dt: m.dt, RateOutline: m.rate, WatchOutline: m.outline, Watched: m.watched,
		Rate: func(y, held graph.Expr) graph.Expr {
			return m.pickY(laws(m.ports(y, held), graph.Read(held).Skip(m.heldSize()).Take(under.Extra.Size())))
		},
		Watch: func(y, held graph.Expr) graph.Expr { return m.pickWatched(m.score.Call(m.ports(y, held)...)) },
		Jacobian: func(y, held graph.Expr) ([]graph.Expr, error) {
			jacobian, err := m.jacobian()
			if err != nil {
				return nil, err
			}
			return graph.RaiseEach(jacobian, y, held), nil
		},
	}.Step(by, m.pickY(x), graph.Concat(x, a, w, t, under.Extra))
	moved.X, moved.Strain = replaced(laws([]graph.Expr{x, a, w, t}, under.Extra), m.flowing, end.Y), end.Strain
	if end.Peaks.Size() > 0 {
		moved.Scores = replaced(moved.Scores, m.peaked, end.Peaks.Mul(m.signs))
	}
	return moved
}

// flows marks the values of Scores that read a state with a rate.
func (s *Spec) flows() []bool {
	flows := make([]bool, len(s.Scores.Code))
	for i, in := range s.Scores.Code {
		flows[i] = in.Op == lane.Input && in.Port == 0 && s.HasRate[in.Index] || slices.ContainsFunc(in.Operands(), func(arg lane.Ref) bool { return flows[arg] })
	}
	return flows
}
