package solver_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

// directSearch is differential evolution over affine policies. From auto's policy it takes only the means and
// spreads of the inputs and the actions, as units.
type directSearch struct {
	t            *testing.T
	spec         *model.Spec
	kernel       engine.Kernel
	centre, unit []float64 // of the inputs, then of the actions
}

func newDirectSearch(t *testing.T, spec *model.Spec, r *solver.Result) *directSearch {
	cpu, loop := openCPU(t), rollout.New(spec, features.Affine(spec))
	kernel, err := rollout.Load(t.Context(), cpu, loop.Returns())
	if err != nil {
		t.Fatal(err)
	}
	var weights []float64
	for _, row := range r.Policy.Weights() {
		weights = append(weights, row...)
	}
	visits, _, err := loop.Visits(t.Context(), cpu, engine.Task{Lanes: 1000, Params: weights})
	if err != nil {
		t.Fatal(err)
	}
	d := &directSearch{t: t, spec: spec, kernel: kernel}
	for i := range spec.ObsSize + spec.ActionSize {
		var column []float64
		for _, v := range visits {
			column = append(column, append(v.Obs[:len(v.Obs):len(v.Obs)], v.Action...)[i])
		}
		centre, unit := stat.MeanStdDev(column, nil)
		d.centre, d.unit = append(d.centre, centre), append(d.unit, unit)
	}
	return d
}

func (d *directSearch) values(x []float64, seed uint64, lanes int) []float64 {
	n, weights := d.spec.ObsSize, make([]float64, len(x))
	for a := range d.spec.ActionSize {
		row, z := weights[a*(n+1):][:n+1], x[a*(n+1):]
		row[n] = d.centre[n+a] + d.unit[n+a]*z[n]
		for i := range n {
			row[i] = z[i] * d.unit[n+a] / d.unit[i]
			row[n] -= row[i] * d.centre[i]
		}
	}
	result, err := rollout.RunOne(d.t.Context(), d.kernel, engine.Task{Stream: philox.Stream{Seed: seed, Purpose: engine.PurposeDisplay}, Lanes: lanes, Params: weights})
	if err != nil {
		d.t.Error(err)
	}
	return result.Mean
}

// loss adds bias to each constraint's sample mean. The objectives here are positive costs, and the
// penalty is above every problem's elasticity of cost to budget.
func (d *directSearch) loss(x []float64, lanes int, bias []float64) float64 {
	values := d.values(x, 0, lanes)
	if values[len(values)-1] != 0 {
		return math.Inf(1)
	}
	loss := math.Log(values[0])
	for i, c := range d.spec.Constraints() {
		loss += 25 * math.Log1p(max(-c.Sign*(values[i+1]+bias[i+1]-c.Bound), 0)/math.Abs(c.Bound))
	}
	return loss
}

// evolve runs generations of DE/current-to-pbest/1 on a population scattered around a point.
func evolve(r *rand.Rand, around []float64, scatter float64, generations int, loss func([]float64) float64) []float64 {
	type member struct {
		x    []float64
		loss float64
	}
	population := make([]member, 20+4*len(around))
	for i := range population {
		x := slices.Clone(around)
		for j := range x {
			x[j] += scatter * r.NormFloat64() * min(float64(i), 1)
		}
		population[i] = member{x, loss(x)}
	}
	byLoss := func(a, b member) int { return cmp.Compare(a.loss, b.loss) }
	for range generations {
		slices.SortFunc(population, byLoss)
		for i, m := range population {
			good, p, q := population[r.IntN(len(population)/5)], population[r.IntN(len(population))], population[r.IntN(len(population))]
			x, f := slices.Clone(m.x), 0.5+0.5*r.Float64()
			for j := range x {
				x[j] += f * (good.x[j] - m.x[j] + p.x[j] - q.x[j])
			}
			if child := (member{x, loss(x)}); child.loss <= m.loss {
				population[i] = child
			}
		}
	}
	return slices.MinFunc(population, byLoss).x
}

// best searches widely on few episodes, polishes on more, and scores on fresh ones.
func (d *directSearch) best(lanes int) []float64 {
	const large = 1 << 20
	r, bias := rand.New(rand.NewPCG(1, 1)), make([]float64, len(d.spec.Signals))
	x := evolve(r, make([]float64, d.spec.ActionSize*(d.spec.ObsSize+1)), 1, 200, func(x []float64) float64 { return d.loss(x, lanes/8, bias) })
	for _, scatter := range []float64{0.1, 0.02} {
		floats.SubTo(bias, d.values(x, 1, large)[:len(bias)], d.values(x, 0, lanes)[:len(bias)])
		x = evolve(r, x, scatter, 30, func(x []float64) float64 { return d.loss(x, lanes, bias) })
	}
	return d.values(x, 2, large)[:len(bias)]
}

func TestAutoAgainstADirectSearch(t *testing.T) {
	testtool.Long(t)
	for _, c := range []struct {
		name  string
		lanes int
	}{
		{"thermal", 4096}, {"inventory", 8192}, {"power", 4096}, {"platoon", 4096},
		{"reactor", 1024}, {"epidemic", 4096}, {"reservoir", 65536}, {"docking", 8192},
	} {
		t.Run(c.name, func(t *testing.T) {
			problem := builtInOrExample(t, c.name+".toml", nil)
			r := trainAffine(t, problem, solver.Settings{})
			searched := newDirectSearch(t, model.Of(problem), r).best(c.lanes)
			behind := -gain(r.Objective, searched[0]) / math.Abs(searched[0])
			t.Logf("auto: %s at %.5g in %.0f million steps; search: %.5g; auto is %+.2f%% behind", r.Status, r.Objective.Mean, float64(r.EnvSteps)/1e6, searched, 100*behind)
			for i, bound := range model.Of(problem).Constraints() {
				if bound.Sign*(searched[i+1]-bound.Bound) < -0.02*math.Abs(bound.Bound) {
					t.Errorf("the search breaks %q, so it is no yardstick", bound.Name)
				}
			}
			if r.Status != solver.Feasible || behind > 0.03 {
				t.Error("want feasible, and within 3% of the search")
			}
		})
	}
}
