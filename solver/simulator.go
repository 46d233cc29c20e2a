package solver

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// MaxSimulatorEpisodes is the most that a simulator can be asked for.
const MaxSimulatorEpisodes = 1_000_000

// Simulator runs a policy on another plant than the model. It returns that many episodes, each the
// objective's value and then each constraint's, on noise that the seed decides. A fitted problem's outside_log is not among them.
// Each may end with a fingerprint of its course, which shows that episodes with equal values are different ones.
// The policy that it gets, and its exports, give NaN in place of the safe action, so that a NaN cannot pass unseen.
type Simulator func(ctx context.Context, p *policy.Policy, episodes int, seed int32) ([][]float64, error)

// EvaluateTable judges episodes from a test rig or a log, each as a Simulator gives it.
// Each counts as one trial, even if the model has no noise.
func EvaluateTable(problem *envs.Problem, episodes [][]float64) (*Result, error) {
	if model.Of(problem) == nil {
		return nil, fault.Input("a problem from package envs is needed")
	}
	spec := model.Of(problem).Stated()
	v, err := certify.Trials(spec, episodes, certify.Risk)
	if err != nil {
		return nil, err
	}
	return resultOf(spec, v, "table"), nil
}

// Evaluate judges a policy on the simulator, in two calls, which show whether it heeds its seed.
// Of the settings it reads Seed and Episodes.
func (s Simulator) Evaluate(ctx context.Context, problem *envs.Problem, p *policy.Policy, settings Settings) (*Result, error) {
	spec := model.Of(problem)
	if ctx == nil || s == nil || spec == nil || feedback.Of(p) == nil {
		return nil, fault.Input("a context, a simulator, a problem and a policy are all needed")
	}
	if err := errors.Join(settings.check(), checkSimulatorEpisodes(settings.Episodes)); err != nil {
		return nil, err
	}
	p, spec = Match(problem, p), spec.Stated()
	v, err := newCaller(s, spec, seedOf(settings), false).judge(ctx, p, cmp.Or(settings.Episodes, simulatorEpisodes(spec)), true)
	if err != nil {
		return nil, err
	}
	r := resultOf(spec, v, "simulator")
	r.Seed, r.Policy = seedOf(settings), p
	return r, nil
}

func checkSimulatorEpisodes(episodes int) error {
	if episodes < 0 || episodes > MaxSimulatorEpisodes {
		return fault.Input("a simulator can be asked for 1 to %d episodes, not %d", MaxSimulatorEpisodes, episodes)
	}
	return nil
}

// simulatorEpisodes is one verdict's default: some seconds at 10^4 to 10^5 steps a second, or what a chance
// or a worst share needs.
func simulatorEpisodes(spec *model.Spec) int {
	if spec.Deterministic() {
		return 20
	}
	return randomEpisodes(spec)
}

func randomEpisodes(spec *model.Spec) int {
	const most = 20_000
	episodes := max(min(max(400_000/spec.Horizon, 200), 2000), min(4*certify.EpisodesForWorst(spec.Signals...), most))
	for i, chance := range certify.Chances(spec) {
		if needed := certify.EpisodesForChance(spec.Signals[i], certify.Risk/float64(len(spec.Signals))); i > 0 && chance && !math.IsInf(needed, 0) {
			episodes = max(episodes, int(min(4*needed, most)))
		}
	}
	return episodes
}

// caller hands out seeds, and watches for a simulator that ignores them.
type caller struct {
	simulate Simulator
	spec     *model.Spec
	seeds    *rand.Rand
	used     int // episodes
}

func newCaller(s Simulator, spec *model.Spec, seed uint64, training bool) *caller {
	source := rand.NewPCG(seed, 0)
	if training {
		source.Seed(seed, 1)
	}
	return &caller{simulate: s, spec: spec, seeds: rand.New(source)}
}

// nextSeed leaves room for a simulator to add each episode's number.
func (c *caller) nextSeed() int32 {
	return int32(c.seeds.Uint64() % (math.MaxInt32 - MaxSimulatorEpisodes))
}

// values gives a call's episodes without their fingerprints.
func (c *caller) values(ctx context.Context, p *policy.Policy, episodes int, seed int32) ([][]float64, error) {
	rows, err := c.call(ctx, p, episodes, seed)
	return c.spec.SignalsOf(rows), err
}

func (c *caller) call(ctx context.Context, p *policy.Policy, episodes int, seed int32) ([][]float64, error) {
	rows, err := c.simulate(ctx, onTrial(p), episodes, seed)
	if c.used += episodes; err == nil && len(rows) != episodes {
		err = fault.Input("the simulator was asked for %d episodes, and gave %d", episodes, len(rows))
	}
	return rows, err
}

// judge makes one call or, to test the seed, two of half the size.
func (c *caller) judge(ctx context.Context, p *policy.Policy, episodes int, twice bool) (*certify.Verdict, error) {
	half := 0
	if twice {
		half = episodes / 2
	}
	rows, err := c.call(ctx, p, episodes-half, c.nextSeed())
	if err != nil {
		return nil, err
	}
	repeated := false
	if half > 0 {
		more, err := c.call(ctx, p, half, c.nextSeed())
		if err != nil {
			return nil, err
		}
		varied := slices.ContainsFunc(more, func(row []float64) bool { return !slices.Equal(row, more[0]) })
		rows, repeated = slices.Concat(rows, more), varied && slices.EqualFunc(rows[:half], more, slices.Equal)
	}
	v, err := certify.Outside(c.spec, rows, certify.Risk)
	if err != nil {
		return nil, fault.Input("the simulator's table: %w", err)
	}
	if repeated {
		v.Distrust("two calls with different seeds gave the same table")
	}
	return v, nil
}
