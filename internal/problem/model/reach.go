package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// maxReachSteps bounds the steps that are tried for one table. A longer episode is tried at even intervals.
const maxReachSteps = 1 << 14

// Reaches lists the readings of tables so far.
func (d *Draft) Reaches() []graph.Reach { return d.graph.Reaches() }

// clock is a variable whose value at step t is start + t*pace, whatever the policy does.
type clock struct{ start, pace graph.Expr }

// clocks holds each by its variable.
type clocks map[graph.Expr]clock

func (c clocks) at(t graph.Expr) graph.Binding {
	b := graph.Binding{}
	for variable, k := range c {
		b.Bind(variable, k.start.Add(k.pace.Mul(t)))
	}
	return b
}

// refuseShortTables refuses a table that the plant or the scores read by time, past its end.
func (d *Draft) refuseShortTables(s *Spec) error {
	if len(d.Reaches()) == 0 {
		return nil
	}
	episodes, tried := []clocks{d.clocks(lowestDraw), d.clocks(highestDraw)}, 0
	for _, r := range d.Reaches() {
		for _, known := range episodes {
			overruns := overrunsOf(r, known, s.Horizon)
			if tried += len(overruns); r.Meant || tried > 4*maxIndexes {
				break
			}
			if i := slices.IndexFunc(overruns, func(o overrun) bool { return d.feels(r, known, o) }); i >= 0 {
				if err := d.Slip(overruns[i].error(r, s.Horizon)); err != nil {
					return err
				}
				break
			}
		}
	}
	return nil
}

// clocks finds t, the per-episode noise and the states that count, in the episode whose uniform draws all have one value.
func (d *Draft) clocks(draw float64) clocks {
	found, starts := clocks{d.time: {graph.Of(0), graph.Of(1)}}, graph.Binding{}
	for value, leaf := range d.leaves {
		if leaf.Role == roleUniform {
			starts.Bind(value, graph.Zeros(leaf.Size).Add(draw))
		}
	}
	for _, e := range append(d.withRole(RoleEpisodeNoise), d.withRole(RoleState)...) {
		start := graph.Broadcast(starts.Rebuild(cmp.Or(e.Draw, e.Init)), e.Size)
		starts.Bind(e.Value, start)
		if pace := d.paceOf(e); start.Err() == nil && pace.Err() == nil {
			found[e.Value] = clock{start, pace}
		}
	}
	return found
}

// paceOf is what each step adds to a variable, and the zero Expr unless that is always the same.
func (d *Draft) paceOf(e *Entry) graph.Expr {
	if e.Role == RoleEpisodeNoise {
		return graph.Of(0)
	}
	if given(e.Rate) {
		return graph.Binding{}.Rebuild(e.Rate).Mul(d.Dt)
	}
	gain := func(from float64) graph.Expr {
		b := graph.Binding{}
		b.Bind(e.Value, graph.Zeros(e.Size).Add(from))
		return b.Rebuild(e.Next).Sub(from)
	}
	// A counter that wraps round or stops gains something else far from 0.
	const far = 1 << 30
	if odds, _ := graph.Values(gain(far).Sub(gain(0)).Abs().Greatest()); len(odds) == 1 && odds[0] < 1e-6 {
		return gain(0)
	}
	return graph.Expr{}
}

// overrun is a step at which some elements of a Reach lie past the end.
type overrun struct {
	step     int
	past     []float64 // 1 for each of those
	farthest float64
}

// overrunsOf finds the first and the last overrun of a reading that moves with the clocks alone.
func overrunsOf(r graph.Reach, known clocks, horizon int) (found []overrun) {
	f, err := graph.Sketch(func(t ...graph.Expr) graph.Expr { return known.at(t[0]).Rebuild(r.At) }, 1)
	if err != nil {
		return nil
	}
	program, err := lower.FuncWithin(f, maxLowered)
	if err != nil {
		return nil
	}
	evaluator, moves := lane.NewEvaluator(program), program.Reads(0)
	placesAt := func(step int) []float64 {
		places := make([]float64, len(program.Outputs))
		evaluator.Eval(places, []float64{float64(step)})
		return places
	}
	slack := 1e-9 * (r.Last - r.First)
	first, second, tries := placesAt(0), placesAt(1), min(horizon, max(2, maxReachSteps*64/program.Length()), maxReachSteps)
	for try := range tries {
		o := overrun{step: try * (horizon - 1) / max(tries-1, 1), past: make([]float64, len(first)), farthest: r.Last}
		for i, place := range placesAt(o.step) {
			end := r.Last + slack
			if !r.Between {
				end = math.Nextafter(r.Last+1, 0)
			}
			if o.step == horizon-1 { // a table that spans the episode may be read one step ahead
				end += max(0, min(first[i]-r.First, second[i]-first[i]))
			}
			if place > end && moves[program.Outputs[i]] {
				o.past[i], o.farthest = 1, max(o.farthest, place)
			}
		}
		if o.farthest > r.Last {
			found = append(found[:min(len(found), 1)], o)
		}
	}
	return found
}

// feels reports whether the plant or the scores depend on what an overrun reads. They do not if only the
// policy sees it, or a condition on the time shuts it out, which the compiler's folding of constants shows.
func (d *Draft) feels(r graph.Reach, known clocks, o overrun) bool {
	parts := []graph.Expr{d.Objective.Value}
	for _, c := range d.Constraints {
		parts = append(parts, c.Value)
	}
	for _, e := range d.entries {
		if e.Role == RoleState {
			parts = append(parts, cmp.Or(e.Next, e.Rate))
		}
	}
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b, others := known.at(graph.Of(o.step)), graph.Read(args[1])
		for value, leaf := range d.leaves {
			if _, isClock := known[value]; !isClock {
				b.Bind(value, others.Take(leaf.Size))
			}
		}
		b.Bind(r.Row, graph.Vector(o.past...).Select(args[0], b.Rebuild(r.Row)))
		for _, noise := range d.withRole(RoleNoise) {
			b.Bind(noise.Value, graph.Broadcast(b.Rebuild(noise.Draw), noise.Size))
		}
		for i, part := range parts {
			parts[i] = b.Rebuild(part)
		}
		return graph.Concat(parts...)
	}, 1, d.leafElements())
	if err != nil {
		return false
	}
	program, err := lower.Func(f)
	if err != nil {
		return false
	}
	reads := program.Reads(0)
	return slices.ContainsFunc(program.Outputs, func(output lane.Ref) bool { return reads[output] })
}

func (d *Draft) leafElements() (count int) {
	for _, leaf := range d.leaves {
		count += leaf.Size
	}
	return count
}

func (o overrun) error(r graph.Reach, horizon int) error {
	what, place := fmt.Sprintf("%.80s", cmp.Or(r.Text, "an index")), "INDEX"
	period := r.Last + 1
	if r.Between {
		what, place, period = "interp", "POINT", r.Last
	}
	repeated := fmt.Sprintf("mod(%s, %.12g)", place, period)
	if r.First != 0 {
		repeated = fmt.Sprintf("%.12g + mod(%s - %.12g, %.12g)", r.First, place, r.First, r.Last-r.First)
	}
	if r.Between {
		repeated += ", once its last point stands a whole period after its first and has the same value"
	}
	return Place{}.errorf("a table ends before the episode does: at step %d of %d, %s reads it at %.12g, and it ends at %.12g. "+
		"To repeat it, read it at %s; to hold its last value, at min(%s, %.12g). Or shorten the horizon",
		o.step, horizon, what, o.farthest, r.Last, repeated, place, r.Last)
}
