package solver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/fit"
)

// Collector is a Simulator that adds noise of a size to each action, and also gives a log of its episodes.
type Collector func(ctx context.Context, p *policy.Policy, episodes int, seed int32, explore float64) (values [][]float64, log []byte, err error)

// Batch is what one call of a Collector gave. Real steps are scarce, so it is worth keeping.
type Batch struct {
	Policy  *policy.Policy
	Explore float64
	// Values has each episode's, as a Simulator gives them.
	Values [][]float64
	Log    Log
}

// Learning trains on a plant whose problem has a [fit] table. In rounds it collects a log, fits the model to all the logs so
// far, and trains on that. It then certifies, on episodes that no round saw, the best policy that really held the budgets.
type Learning struct {
	Simulator Simulator
	Collector Collector
	// Steps bounds those of the logs, and Episodes those that choose and certify the policy. 0 takes a default.
	Steps, Episodes int
	// Past holds the batches of an earlier sitting, in order, which it goes on from.
	Past []Batch

	// Each of these may be nil. Collected is told of each new batch before anything else is done with it,
	// Fitted of each fitted problem file, and Trained of each round's policy, with its values on the model.
	Collected func(Batch) error
	Fitted    func(text []byte) error
	Trained   func(*policy.Policy, Iterate) error
	Progress  func(text string)
}

const (
	// By default the logs take so many episodes, within these bounds on their steps.
	usualEpisodes, fewestUsualSteps, mostUsualSteps = 100, 4000, 200_000
	// The noise on the actions falls through these shares of their half-width.
	firstExplore, laterExplore, lastExplore = 0.75, 0.3, 0.1
	// measuredShare of a round's steps run its policy as it is.
	measuredShare = 0.3
)

// learner is a Learning under way.
type learner struct {
	Learning
	*caller
	job      fit.Job
	settings Settings
	rounds   fit.Rounds
	batches  []Batch
	logged   int // steps

	// fitted is the latest model, and practice is that as it is trained on. tried has the policy of each round.
	fitted, practice *model.Spec
	tried            []*trial
	total            Iterate
}

// Run learns, with settings for the method auto. A time limit is looked at between rounds, and max_steps bounds each training.
func (l Learning) Run(ctx context.Context, problem *envs.Problem, on backend.Backend, settings Settings) (*Result, error) {
	start := time.Now()
	k, rest, err := l.newLearner(ctx, problem, on, settings)
	if err != nil {
		return nil, err
	}
	for _, b := range l.Past {
		if err := k.take(b); err != nil {
			return nil, err
		}
		k.seeds.Uint64() // so that no later batch repeats its noise
	}
	latest, rounds, stop := rest, roundsFor(k.Steps/k.spec.Horizon), "step_limit"
	if len(k.batches) > 0 {
		latest = k.batches[len(k.batches)-1].Policy
	}
	for round := max(int(math.Round(float64((rounds+1)*k.logged)/float64(k.Steps)))-1, 1); round <= rounds; round++ {
		before := len(k.job.Logs)
		// The first round has two shares, since all else rests on it.
		if err := k.collect(ctx, latest, k.Steps*(round+1)/(rounds+1), float64(round-1)/float64(rounds)); err != nil {
			return nil, err
		}
		if k.fitted != nil && len(k.job.Logs) == before {
			continue
		}
		if err := k.refit(ctx); errors.Is(err, fit.ErrTooShort) && (round < rounds || k.fitted != nil) {
			k.say("the logs are still too short to fit")
			continue
		} else if errors.Is(err, fit.ErrTooShort) {
			return nil, fault.Input("%w. Start a new run, with more steps of the simulator than %d", err, k.Steps)
		} else if err != nil {
			return nil, err
		}
		if latest, err = k.train(ctx, latest, round, rounds); err != nil {
			return nil, err
		}
		if limit := k.settings.TimeLimit; limit > 0 && time.Since(start).Seconds() > 0.75*limit {
			stop = "time_limit"
			break
		}
	}
	r, err := k.conclude(ctx)
	if err != nil {
		return nil, err
	}
	r.Stop, r.Seconds = stop, time.Since(start).Seconds()
	return r, nil
}

// roundsFor is how many rounds so many episodes are spread over. Many short ones keep each policy near what has been checked.
func roundsFor(episodes int) int {
	const most, fewestEach = 32, 4
	return max(min(int(math.Round(2.2*math.Sqrt(float64(episodes)))), episodes/fewestEach, most), 1)
}

// newLearner also gives the policy to start from.
func (l Learning) newLearner(ctx context.Context, problem *envs.Problem, on backend.Backend, settings Settings) (k *learner, rest *policy.Policy, err error) {
	k = &learner{Learning: l}
	if k.job, err = newFitJob(ctx, problem, on); err != nil {
		return nil, nil, err
	}
	trainer, err := NewTrainer(problem, on, settings)
	if err = cmp.Or(err, checkSimulatorEpisodes(l.Episodes)); err != nil {
		return nil, nil, err
	}
	spec := model.Of(problem).Stated()
	k.settings, k.caller = trainer.Settings(), newCaller(l.Simulator, spec, seedOf(settings), true)
	k.Steps, k.job.Seed = cmp.Or(l.Steps, max(min(max(usualEpisodes*spec.Horizon, fewestUsualSteps), mostUsualSteps), spec.Horizon)), seedOf(settings)
	switch {
	case l.Simulator == nil || l.Collector == nil:
		return nil, nil, fault.Input("learning needs a simulator and a collector")
	case k.settings.Method != "auto":
		return nil, nil, fault.Input("learning needs the method auto, not %s", k.settings.Method)
	case k.Steps > fit.MaxRows:
		return nil, nil, fault.Input("%d steps of the simulator are too many: a fit takes at most %d", k.Steps, fit.MaxRows)
	case k.Steps < spec.Horizon:
		return nil, nil, fault.Input("%d steps of the simulator are not enough for one episode of %d", k.Steps, spec.Horizon)
	}
	rest, err = trainer.Policy()
	return k, rest, err
}

func (k *learner) say(format string, args ...any) {
	if k.Progress != nil {
		k.Progress(fmt.Sprintf(format, args...))
	}
}

// take adds a batch to what is known, unless it is at fault.
func (k *learner) take(b Batch) error {
	if _, err := certify.Outside(k.spec, b.Values, certify.Risk); err != nil {
		return fault.Input("the simulator's table: %w", err)
	}
	experiments, steps, err := readLog(b, fit.Columns(k.job.Open), k.spec.Horizon)
	if err != nil {
		return err
	}
	if len(k.job.Logs)+len(experiments) == 0 {
		return fault.Input("no episode of %s has two rows, so it does not show what a step does: end each with a row that has the final observation", b.Log.Name)
	}
	k.logged += steps
	k.job.Logs, k.batches = append(k.job.Logs, experiments...), append(k.batches, b)
	if t := k.trialOf(b.Policy); b.Explore == 0 {
		t.values = append(t.values, b.Values...)
	}
	return nil
}

// collect runs a policy until the logs have about so many steps. The progress of the learning runs from 0 to 1.
func (k *learner) collect(ctx context.Context, p *policy.Policy, steps int, progress float64) error {
	explore := k.halfWidth() * (laterExplore + (lastExplore-laterExplore)*progress)
	if progress == 0 && k.settings.Init == nil {
		return k.gather(ctx, p, k.halfWidth()*firstExplore, steps)
	}
	if err := k.gather(ctx, p, 0, k.logged+int(measuredShare*float64(steps-k.logged))); err != nil {
		return err
	}
	if t := k.trialOf(p); len(t.values) > 0 {
		k.say("on the simulator: %s", k.describe(t.means()))
	}
	return k.gather(ctx, p, explore, steps)
}

// gather asks again where episodes end early, but never for more than is sure to fit in the limit.
func (k *learner) gather(ctx context.Context, p *policy.Policy, explore float64, steps int) error {
	const mostCalls, mostEpisodes = 3, 1000
	length := k.spec.Horizon
	for range mostCalls {
		episodes := min((steps-k.logged+length/2)/length, (k.Steps-k.logged)/k.spec.Horizon, max(mostEpisodes, (steps-k.logged)/k.spec.Horizon))
		if episodes < 1 || length < k.spec.Horizon && steps-k.logged < k.spec.Horizon {
			break
		}
		b, before := Batch{Policy: p, Explore: explore, Log: Log{Name: "the simulator's log"}}, k.logged
		var err error
		if b.Values, b.Log.Text, err = k.Collector(ctx, onTrial(p), episodes, k.nextSeed(), explore); err == nil {
			err = k.take(b)
		}
		if err == nil && k.Collected != nil {
			err = k.Collected(b)
		}
		if err != nil {
			return err
		}
		length = max((k.logged-before)/len(b.Values), 1)
	}
	return nil
}

// halfWidth is that of the narrowest action. One without limits has the width that is sampled for it, 2.
func (k *learner) halfWidth() float64 {
	least := math.Inf(1)
	for i, low := range k.spec.Min {
		if width := k.spec.Max[i] - low; math.IsInf(width, 0) {
			least = min(least, 1)
		} else if width > 0 {
			least = min(least, width/2)
		}
	}
	return min(least, math.MaxFloat32)
}

func (k *learner) describe(values []float64) string {
	text := fmt.Sprintf("objective %.5g", values[0])
	for i, c := range k.spec.Constraints() {
		text += fmt.Sprintf(", %s %.4g", c.Name, values[i+1])
	}
	return text
}
