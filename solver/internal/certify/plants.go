package certify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// A fitted model draws one of many plants in each episode, and the user has only one of them. So all are ranked on common
// noise, and each budget is judged again, on other noise, on the plant at the edge of those that must keep it.
const (
	// excusedShare of the plants may break a budget. It is split evenly among the budgets' sides.
	excusedShare = 0.025
	// The ranking takes as many episodes as the sample, and fewestPerPlant for each. Few episodes say much of a chance or
	// a worst share, so those take rareRanking times as many, and their worst plants, one in finalShare, run again.
	fewestPerPlant, rareRanking, finalShare = 8, 3, 8
	// plantsIteration is where the ranking's noise begins among a verdict's iterations.
	plantsIteration = 8 * laterIterations
	// anyPlant leaves the plant to each episode's draw.
	anyPlant = -1
)

// side is one bound of a budget. Its sign is 1 where more breaks it, and -1 where less does.
type side struct {
	signal      int
	sign, bound float64
}

// sides lists those that must hold on nearly every plant. It is nil unless the problem has several.
func sides(spec *model.Spec) (all []side) {
	if spec.Fitted == nil || spec.Fitted.PlantCount() < 2 {
		return nil
	}
	for i, constraint := range spec.StatedSignals()[1:] {
		low, high := constraint.Range()
		all = append(all, side{i + 1, -1, low}, side{i + 1, 1, high})
	}
	return slices.DeleteFunc(all, func(s side) bool { return math.IsInf(s.bound, 0) })
}

// PlantsCost is about how many samples of a verdict's size its look at a fitted model's plants takes, and 0 if it takes none.
func PlantsCost(spec *model.Spec) (samples float64) {
	ranking := 0.0
	for _, s := range sides(spec) {
		samples, ranking = samples+1, max(ranking, 1)
		if isRare(spec.Signals[s.signal]) {
			samples, ranking = samples+1, rareRanking
		}
	}
	return samples + ranking
}

// isRare holds for a signal that few of the episodes decide.
func isRare(s model.Signal) bool { return s.Over == model.Ever || s.Worst > 0 }

// onAPlant is Returns on the plant whose number follows the policy's params.
func onAPlant(loop *rollout.Loop) engine.Scan {
	plain := loop.Returns()
	scan := plain
	scan.Params++
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		plant := in.Params.At(plain.Params)
		first := graph.Count(in.Uniforms.Size()).Equal(0)
		in.Uniforms = first.And(plant.Greater(anyPlant)).Select(plant.Add(0.5).Div(loop.Fitted.PlantCount()), in.Uniforms)
		return plain.Start(in)
	}
	return scan
}

// plants runs a policy on those of a fitted model.
type plants struct {
	*hearing
	kernel engine.Kernel
	sides  []side
	// excused is how many may break each side.
	excused int
}

// newPlants gives nil if there are no sides.
func (h *hearing) newPlants(ctx context.Context) (_ *plants, err error) {
	p := &plants{hearing: h, sides: sides(h.Spec)}
	if len(p.sides) == 0 {
		return nil, nil
	}
	// One more plant is as likely to take any place in the ranking, so it passes the edge with a chance of (excused+1)/(count+1).
	p.excused = max(int(excusedShare*float64(h.Spec.Fitted.PlantCount()+1)/float64(len(p.sides)))-1, 0)
	p.kernel, err = h.load(ctx, h.Spec, onAPlant)
	return p, err
}

func (p *plants) task(plant, lanes int) engine.Task {
	return engine.Task{Stream: p.Stream, Lanes: lanes, Params: append(slices.Clone(p.Law.Weights), float64(plant))}
}

// plantValues are the signals' on one plant. They are nil if an episode diverged.
type plantValues struct {
	plant  int
	values []float64
}

// measure replaces some plants' values by those on the common noise of a round.
func (p *plants) measure(ctx context.Context, some []plantValues, lanes int, round uint32) error {
	signals, ranked := len(p.Spec.Signals), model.LeastShare(p.Spec.Constraints()) < 1
	for batch := range slices.Chunk(some, max(rollout.ChunkEpisodes/lanes, 1)) {
		tasks := make([]engine.Task, len(batch))
		for i, of := range batch {
			tasks[i] = p.task(of.plant, lanes)
			tasks[i].Iteration, tasks[i].Rows = p.Stream.Iteration+plantsIteration+round, ranked
		}
		results, err := p.kernel.Run(ctx, tasks)
		if err != nil {
			return err
		}
		for i, result := range results {
			if p.steps, batch[i].values = p.steps+result.Steps, nil; result.Mean[signals] == 0 {
				if batch[i].values = result.Mean[:signals]; ranked {
					p.Spec.WorstMeans(batch[i].values, result.Rows, len(result.Rows)/lanes)
				}
			}
		}
	}
	return nil
}

// badness is a plant's value, in the sign where more breaks the side.
func (s side) badness(of plantValues) float64 {
	if of.values == nil {
		return math.Inf(1)
	}
	return s.sign * of.values[s.signal]
}

func (s side) worstFirst(some []plantValues) []plantValues {
	return slices.SortedStableFunc(slices.Values(some), func(a, b plantValues) int { return cmp.Compare(s.badness(b), s.badness(a)) })
}

// sample runs the trial's own episodes on a plant.
func (p *plants) sample(ctx context.Context, plant int) (*tally, error) {
	t, task := newTally(p.Spec), p.task(plant, 0)
	for left := p.Episodes; left > 0; left -= rollout.ChunkEpisodes {
		task.Lanes = min(left, rollout.ChunkEpisodes)
		batch, err := p.run(ctx, p.kernel, task)
		if err != nil {
			return nil, err
		}
		t.add(batch.rows)
		task.Iteration++
	}
	return t, nil
}

// edge is a side's signal on the worst plant that is not excused.
type edge struct {
	side
	Estimate
	diverged bool
	// milder is how far from the plants' mean the edge at the other end lay, in the ranking.
	milder float64
}

// edges finds that of each side. drawn is the sample on all the plants.
func (p *plants) edges(ctx context.Context, drawn *tally, risk float64) (edges []edge, err error) {
	all := make([]plantValues, p.Spec.Fitted.PlantCount())
	for i := range all {
		all[i].plant = i
	}
	rare := func(s side) bool { return isRare(p.Spec.Signals[s.signal]) || drawn.known[s.signal].ends }
	lanes := max(p.Episodes/len(all), fewestPerPlant)
	if slices.ContainsFunc(p.sides, rare) {
		lanes *= rareRanking
	}
	if err := p.measure(ctx, all, lanes, 0); err != nil {
		return nil, err
	}
	for _, s := range p.sides {
		ranked, e := s.worstFirst(all), edge{side: s}
		for _, of := range ranked {
			if of.values != nil {
				e.milder += (s.badness(of) - s.badness(ranked[len(ranked)-1-p.excused])) / float64(len(ranked))
			}
		}
		if finalists := ranked[:max(len(ranked)/finalShare, 2)]; rare(s) {
			if err := p.measure(ctx, finalists, max(p.Episodes/len(finalists), lanes), 1); err != nil {
				return nil, err
			}
			ranked = s.worstFirst(finalists)
		}
		own, err := p.sample(ctx, ranked[p.excused].plant)
		if err != nil {
			return nil, err
		}
		own.rare = drawn.rare
		e.Estimate, e.diverged = own.verdict(risk).Signals[s.signal], own.diverged > 0
		edges = append(edges, e)
	}
	return edges, nil
}
