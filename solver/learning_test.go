package solver_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// mixer is all unknown: its dynamics, its reward and its cost.
const mixer = `discount = 1
horizon = 20
params = {a = 0, b = 0, pay = 0, wear = 0}
fit = {free = ["a", "b", "pay", "wear"], measured = {x = "x", reward = "pay*x", cost = "wear*u^2"}}
state = [{name = "x", init = 0, next = "a*x + b*u"}]
action = [{name = "u", min = -2, max = 2}]
objective = {maximize = "pay*x", over = "average"}
constraint = [{name = "cost", value = "wear*u^2", over = "average", at_most = 0.5}]
policy = {features = ["1"]}
solver = {max_steps = 3e6}
`

// realMixer counts the steps of its logs. Its wear is steeper than the model can be.
func realMixer(logged *int) solver.Learning {
	collect := func(_ context.Context, p *policy.Policy, episodes int, seed int32, explore float64) (values [][]float64, log []byte, err error) {
		r, held := rand.New(rand.NewPCG(uint64(seed), 0)), actionAtRest(p)
		log = []byte("episode,x,u,reward,cost\n")
		for episode := range episodes {
			x, sums := r.NormFloat64(), []float64{0, 0}
			for range 20 {
				u := min(max(held+explore*r.NormFloat64(), -2), 2)
				reward, cost := -3*x, 0.5*u*u*u*u+0.1*r.Float64()
				log, sums[0], sums[1] = fmt.Appendf(log, "%d,%v,%v,%v,%v\n", episode, x, u, reward, cost), sums[0]+reward/20, sums[1]+cost/20
				x = 0.5*x + 0.5*u
			}
			values = append(values, sums)
		}
		return values, log, nil
	}
	return solver.Learning{
		Steps: 400, Episodes: 300,
		Collector: func(ctx context.Context, p *policy.Policy, episodes int, seed int32, explore float64) ([][]float64, []byte, error) {
			*logged += 20 * episodes
			return collect(ctx, p, episodes, seed, explore)
		},
		Simulator: func(ctx context.Context, p *policy.Policy, episodes int, seed int32) ([][]float64, error) {
			values, _, err := collect(ctx, p, episodes, seed, 0)
			return values, err
		},
	}
}

func TestLearningKeepsTheRealBudgetAndLosesNoSteps(t *testing.T) {
	problem, err := envs.Parse("mixer.toml", []byte(mixer), nil)
	if err != nil {
		t.Fatal(err)
	}
	var kept []solver.Batch
	logged, killed := 0, errors.New("killed")
	l := realMixer(&logged)
	l.Collected = func(b solver.Batch) error {
		if kept = append(kept, b); len(kept) == 4 {
			return killed
		}
		return nil
	}
	if _, err := l.Run(t.Context(), problem, openCPU(t), solver.Settings{}); !errors.Is(err, killed) {
		t.Fatal(err)
	}
	l.Past = kept
	r, err := l.Run(t.Context(), problem, openCPU(t), solver.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	if r.Policy.Verdict() != r.Status {
		t.Errorf("the status is %s, and the policy says %q", r.Status, r.Policy.Verdict())
	}
	// The budget allows actions as far as 0.974, and the reward wants them negative.
	if u := actionAtRest(r.Policy); r.Status != solver.Feasible || r.JudgedOn != "simulator" || u < -0.974 || u > -0.9 {
		t.Errorf("got %s with an action of %v", r.Status, u)
	}
	if logged != 400 || r.SimulatorSteps != logged {
		t.Errorf("the logs took %d steps, and the result says %d", logged, r.SimulatorSteps)
	}
}

func TestLearningCountsTheStepsOfAnyLog(t *testing.T) {
	const header, row = "episode,x,u,reward,cost\n", "0.5,1,2,3\n"
	rows := func(episode string, count int) string { return strings.Repeat(episode+","+row, count) }
	problem, err := envs.Parse("mixer.toml", []byte(mixer), nil)
	if err != nil {
		t.Fatal(err)
	}
	// Each is the log of two episodes, and the limit allows no more. The first note or the error must say this.
	for _, c := range []struct{ log, says string }{
		{header + rows("a", 19) + rows("b", 20) + "b,0.5,,,\n", "to 39 steps"},
		{header + rows("a", 1) + rows("b", 20), "to 21 steps"},
		{header + rows("a", 1) + "a,0.5,,,\n" + rows("b", 19), "to 20 steps"},
		{"x,u,reward,cost\n" + strings.Repeat(row, 40), "to 40 steps"},
		{"x,u,reward,cost\n" + strings.Repeat(row, 23), "give it a column episode"},
		{header + rows("a", 2) + rows("b", 22), "DPGPD_HORIZON"},
		{header + rows("a", 1) + rows("b", 1), "final observation"},
		{"episode,x,v,reward,cost\n" + rows("a", 2) + rows("b", 2), `no column "u"`},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		l, said := realMixer(new(int)), ""
		rest, err := solver.NewTrainer(problem, openCPU(t), solver.Settings{})
		if err != nil {
			t.Fatal(err)
		}
		p, _ := rest.Policy()
		l.Steps, l.Past = 39, []solver.Batch{{Policy: p, Explore: 1, Values: [][]float64{{1, 1}, {2, 2}}, Log: solver.Log{Name: "log", Text: []byte(c.log)}}}
		l.Progress = func(text string) { said += text; cancel() }
		_, err = l.Run(ctx, problem, openCPU(t), solver.Settings{})
		if said += fmt.Sprint(err); !strings.Contains(said, c.says) || strings.Contains(said, "--map") {
			t.Errorf("got %q, want %q", said, c.says)
		}
		cancel()
	}
}

func TestLearningCollectsOnWhileTheLogsAreTooShort(t *testing.T) {
	// The free numbers take more readings than the first round gives.
	text := strings.NewReplacer("{a = 0,", "{spare = ["+strings.Repeat("0,", 40)+"0], a = 0,",
		`["a", "b", "pay", "wear"]`, `["spare", "a", "b"]`, `, reward = "pay*x", cost = "wear*u^2"`, "", "a*x + b*u", "a*x + b*u + sum(spare)", "3e6", "3e5").Replace(mixer)
	problem, err := envs.Parse("mixer.toml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	l, said := realMixer(new(int)), ""
	l.Steps, l.Progress = 20, func(text string) { said += text }
	if _, err := l.Run(t.Context(), problem, openCPU(t), solver.Settings{}); !errors.Is(err, solver.ErrInput) || !strings.Contains(err.Error(), "more steps of the simulator") {
		t.Errorf("with one episode, got %v", err)
	}
	l.Steps = 160
	if r, err := l.Run(t.Context(), problem, openCPU(t), solver.Settings{}); err != nil || r.SimulatorSteps != 160 || !strings.Contains(said, "still too short") {
		t.Errorf("got %v, after %q", err, said)
	}
}

func TestLearningRefusesMoreStepsThanAFitTakes(t *testing.T) {
	problem, err := envs.Parse("mixer.toml", []byte(mixer), nil)
	if err != nil {
		t.Fatal(err)
	}
	l := realMixer(new(int))
	l.Steps, l.Collector = 1e7, func(context.Context, *policy.Policy, int, int32, float64) ([][]float64, []byte, error) {
		return nil, nil, errors.New("real steps were taken")
	}
	if _, err := l.Run(t.Context(), problem, openCPU(t), solver.Settings{}); !errors.Is(err, solver.ErrInput) || !strings.Contains(err.Error(), "too many") {
		t.Errorf("got %v", err)
	}
}
