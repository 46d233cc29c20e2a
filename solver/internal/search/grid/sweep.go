package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// mostValues bounds those of one solution's tables, to 128 MiB. Up to four solutions are held at a time.
	mostValues = 1 << 24
	// Sweeps end once one moves the nodes apart by less than this share of the objective's worth.
	steadiness = 1e-4
)

// solution is the best Lagrangian from each node and step on, at some prices.
type solution struct {
	pricing []float64
	// tables runs from the last step back. If it ends early, each earlier table is its last plus a constant.
	// Each step has the Lagrangian's, and then each constraint's.
	tables [][][]float64
	// drift is what the last sweep added.
	drift float64
	// value is the Lagrangian at the start, and signals each signal's part of it, unpriced.
	value   float64
	signals []float64
	// startError is that of the mean over the start, and effort what the solution took.
	startError, effort float64
}

// reprice moves the Lagrangian's tables to some nearby prices. The constraints' tables are their slopes.
func (v *solution) reprice(pricing []float64) {
	for _, tables := range v.tables {
		for i := 1; i < len(tables); i++ {
			floats.AddScaled(tables[0], pricing[i]-v.pricing[i], tables[i])
		}
	}
	v.pricing = pricing
}

// tableAt gives that of a step, and what to add to it. There is none at the horizon.
func (p *plant) tableAt(v *solution, t int) (table []float64, extra float64) {
	if t == p.Horizon {
		return nil, 0
	}
	back := min(p.Horizon-t, len(v.tables))
	return v.tables[back-1][0], v.drift * p.stepsWorth(p.Horizon-t-back)
}

// stepsWorth is the sum of the discount's powers, from 1 to some count.
func (p *plant) stepsWorth(count int) float64 {
	if p.discount == 1 {
		return float64(count)
	}
	return p.discount * (1 - math.Pow(p.discount, float64(count))) / (1 - p.discount)
}

// solve sweeps from the last step back. Each constraint gets a table too, of what the same actions make of it.
func (s *solver) solve(ctx context.Context, pricing []float64) (*solution, error) {
	s.pricing = pricing
	v, states := &solution{pricing: pricing, effort: -s.lab.Effort}, s.mesh.states()
	var now, before [][]float64
	for t := s.Horizon - 1; t >= 0; t-- {
		if (len(v.tables)+1)*len(s.Signals)*s.mesh.nodes > mostValues {
			return nil, errBeyond
		}
		before, now = now, make([][]float64, len(s.Signals))
		for i := range now {
			now[i] = make([]float64, 0, s.mesh.nodes)
		}
		for part := range slices.Chunk(states, callRows*s.size) {
			if err := s.sweep(ctx, t, part, before, now); err != nil {
				return nil, err
			}
		}
		if v.tables = append(v.tables, now); s.timeless && t < s.Horizon-2 && s.steady(before[0], now[0]) {
			break
		}
	}
	skipped := s.Horizon - len(v.tables)
	if err := s.pay(0, float64(2*(len(now)+1)*len(s.starts.weights))*s.readEffort); err != nil {
		return nil, err
	}
	for i := len(now) - 1; i >= 0; i-- {
		if v.value = s.mean(now[i], s.starts); skipped > 0 {
			v.drift = v.value - s.mean(before[i], s.starts)
			v.value += v.drift * s.stepsWorth(skipped)
		}
		v.signals = slices.Insert(v.signals, 0, v.value)
	}
	v.startError = math.Abs(s.mean(now[0], s.starts) - s.mean(now[0], s.otherStarts))
	if v.signals[0] -= floats.Dot(pricing[1:], v.signals[1:]); !optim.Finite(v.signals) {
		return nil, errBeyond
	}
	v.effort += s.lab.Effort
	return v, nil
}

// sweep adds some nodes to the tables of a step.
func (s *solver) sweep(ctx context.Context, t int, states []float64, next, tables [][]float64) error {
	if next == nil {
		next = make([][]float64, len(tables))
	}
	d, err := s.decide(ctx, t, states, next[0], s.level.care)
	if err != nil {
		return err
	}
	if tables[0] = append(tables[0], d.values...); len(tables) == 1 {
		return nil
	}
	if err := s.pay(0, float64(len(d.values)*len(s.rule.weights)*(len(tables)-1))*s.readEffort); err != nil {
		return err
	}
	return s.each(ctx, t, d.points(nil, d.actions), []rule{s.rule}, func(_ int, rows, weights []float64) {
		for i := 1; i < len(tables); i++ {
			sum := 0.0
			for k, weight := range weights {
				row := rows[k*s.rowSize():]
				if sum += weight * row[s.size+i]; next[i] != nil {
					sum += weight * s.discount * s.mesh.at(next[i], row)
				}
			}
			tables[i] = append(tables[i], sum)
		}
	})
}

// steady reports whether a sweep added about the same to every node, as all the earlier steps' then will.
func (s *solver) steady(before, now []float64) bool {
	var changes []float64
	for i, value := range now {
		if change := value - before[i]; math.Abs(change) < vec.Huge {
			changes = append(changes, change)
		} else if math.Abs(before[i]) < vec.Huge {
			return false
		}
	}
	return len(changes) > 0 && stat.PopStdDev(changes, nil) < steadiness*s.scale
}

func (s *solver) mean(table []float64, over sample) (mean float64) {
	for i, weight := range over.weights {
		mean += weight * s.mesh.at(table, over.states[i*s.size:])
	}
	return mean
}
