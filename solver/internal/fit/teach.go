package fit

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

const (
	// An update takes about rowsPerUpdate, in at least fewestLanes.
	rowsPerUpdate, fewestLanes = 1024, 32
	// Past so many usual sizes, a residual counts by its size and not by its square.
	outlier = 3
	// A step of the descent moves a param by about its rate times this share of the param.
	paramShare = 0.3
)

// lesson is a descent on stretches of one length.
type lesson struct {
	length, updates int
	rate, decay     float64
}

// teacher fits the networks, and the params with them, by descent. Each lane draws a stretch of the log. Its params are
// the changes of the free params, the weights, the stretch's length, the rows that lead up to it, and each reading's scale.
type teacher struct {
	*fitter
	base   member
	kernel engine.Kernel
	rule   *engine.Update
	soap   *optim.Soap
	// matrices counts the rule's.
	matrices int
}

func (t *teacher) unknownCount() int { return len(t.free) + t.weights }

// newTeacher starts its lanes from the track as it now is. A stretch that is listed twice is drawn twice as often.
func (f *fitter) newTeacher(ctx context.Context, base member, stretches []stretch) (t *teacher, err error) {
	t = &teacher{fitter: f, base: base}
	if t.kernel, err = rollout.Load(ctx, f.on, t.scan(stretches)); err != nil {
		return nil, err
	}
	return t, t.buildRule()
}

func (t *teacher) paramUnit(i int) float64 {
	return paramShare * sizeOf(t.base.x[t.free[i]], t.high[i]-t.low[i])
}

// withParams puts the free params in x. They are the weights of a network on the constant 1, which gives them a gradient.
func (t *teacher) withParams(params, states graph.Expr) graph.Expr {
	x := graph.Concat(states, graph.Vector(t.base.x[t.StateSize:]...))
	if len(t.free) == 0 {
		return x
	}
	units := make([]float64, len(t.free))
	for i := range units {
		units[i] = t.paramUnit(i)
	}
	changes := graph.Network(lane.Network{Inputs: 1, Outputs: len(t.free)}, params, 0, graph.Vector(1)).Mul(units)
	start := graph.Pick(x, t.free)
	return x.Add(embedded(t.FullSize, t.free, start.Add(changes).Clip(t.low, t.high).Sub(start)))
}

// memberOf reads a member from a scan's params.
func (t *teacher) memberOf(params []float64) member {
	m := member{slices.Clone(t.base.x), slices.Clone(params[len(t.free):t.unknownCount()])}
	for i, place := range t.free {
		m.x[place] = min(max(m.x[place]+params[i]*t.paramUnit(i), t.low[i]), t.high[i])
	}
	return m
}

func (t *teacher) paramsOf(m member, length int, scales []float64) (params []float64) {
	for i, place := range t.free {
		params = append(params, (m.x[place]-t.base.x[place])/t.paramUnit(i))
	}
	return slices.Concat(params, m.weights, []float64{float64(length), float64(t.lead(length))}, scales)
}

// A row of the schedule has the steps, the rate, the share of each weight that decays, and whether the axes turn.
const scheduleWidth = 4

func (t *teacher) buildRule() (err error) {
	b := &update.Builder{}
	b.Params = b.Cells(t.unknownCount())
	var matrices []optim.Matrix
	if len(t.free) > 0 {
		matrices = append(matrices, optim.Matrix{Rows: len(t.free), Columns: 1})
	}
	for _, n := range t.Networks {
		for _, layer := range append([]lane.Layer{n.Shape.Last()}, n.Shape.Layers()...) {
			matrices = append(matrices, optim.Matrix{Rows: layer.Rows, Columns: layer.Stride})
		}
	}
	t.soap, t.matrices = optim.NewSoap(b, matrices...), len(matrices)
	b.KeepAll()
	b.Row, b.Means, b.Gradient, b.Notes = b.Cells(scheduleWidth), b.Cells(0), b.Cells(t.unknownCount()), b.Cells(0)
	b.RollOut()
	t.soap.Step(b, b.Gradient, b.Row.Part(3, 1, 1), func() {
		b.Map(func(c *update.Columnwise) {
			c.Set(b.Params, c.Each(b.Params).Sub(c.Each(b.Gradient).Mul(c.Scalar(b.Row.Part(1, 1, 1)))))
		})
		weights := b.Params.Part(len(t.free), 1, t.weights)
		b.Map(func(c *update.Columnwise) {
			c.Set(weights, c.Each(weights).Mul(graph.Of(1).Sub(c.Scalar(b.Row.Part(2, 1, 1)))))
		})
	})
	t.rule, err = b.Finish()
	return err
}

// usualResiduals is each reading's, over stretches of a length. Lanes that diverge are left out.
func (t *teacher) usualResiduals(ctx context.Context, m member, length int) ([]float64, error) {
	usual, readings := slices.Clone(t.readingSpreads), len(t.shows)
	scales := make([]float64, readings)
	for range 2 { // the first pass finds what an outlier is
		for c := range scales {
			scales[c] = 1 / usual[c]
		}
		result, err := rollout.RunOne(ctx, t.kernel, engine.Task{Stream: t.fresh(), Lanes: 8 * lanesFor(length), Params: t.paramsOf(m, length, scales), Rows: true})
		if err != nil {
			return nil, err
		}
		sums := make([]float64, 2*readings)
		for row := range slices.Chunk(result.Rows, len(sums)) {
			for i := 0; optim.Finite(row) && i < len(sums); i++ {
				sums[i] += row[i]
			}
		}
		for c := range usual {
			if sums[readings+c] > 0 {
				usual[c] = max(usual[c]*math.Sqrt(sums[c]/sums[readings+c]), 1e-3*t.readingSpreads[c])
			}
		}
	}
	return usual, nil
}

func lanesFor(length int) int { return max(rowsPerUpdate/length, fewestLanes) }

// teach gives each member a lesson, side by side.
func (t *teacher) teach(ctx context.Context, members []member, l lesson) ([]member, error) {
	const warmUp = 40
	scales, err := t.usualResiduals(ctx, members[0], l.length)
	if err != nil {
		return nil, err
	}
	for c := range scales {
		scales[c] = 1 / scales[c]
	}
	var schedule []float64
	for k := range l.updates {
		rate := l.rate * min(float64(k+1)/warmUp, 1) * (1 - float64(k)/float64(l.updates))
		schedule = append(schedule, float64(l.length+t.lead(l.length)), rate, rate*l.decay, 0)
		if k%optim.StepsPerTurn == 5 {
			schedule[len(schedule)-1] = 1
		}
	}
	var tasks []engine.Task
	for _, m := range members {
		params, memory := t.paramsOf(m, l.length, scales), make([]float64, t.rule.Kept)
		copy(t.rule.Params.In(memory), params)
		for matrix := range t.matrices {
			t.soap.Start(memory, matrix, nil, nil, 1)
		}
		tasks = append(tasks, engine.Task{Stream: t.fresh(), Lanes: lanesFor(l.length), Params: params, Descent: &engine.Descent{Update: t.rule, Memory: memory, Schedule: schedule}})
		t.stream.Iteration += uint32(l.updates)
	}
	results, err := t.kernel.Run(ctx, tasks)
	if err != nil {
		return nil, err
	}
	taught := make([]member, len(members))
	for i, result := range results {
		taught[i] = t.memberOf(t.rule.Params.In(result.Memory))
	}
	return taught, nil
}
