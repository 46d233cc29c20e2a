package solver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/gap"
)

// roundShares of a simulator's episodes measure the gap. The rest, at least half, certify.
var roundShares = []float64{0.05, 0.1, 0.15, 0.2}

const (
	// calibrationLeeway, in standard errors, covers the noise of both the aim and the certificate.
	calibrationLeeway = 2
	// fewestToMeasure is the smallest round worth a call.
	fewestToMeasure = 4
)

// Calibration adapts a trained policy to a simulator. In a few rounds it measures the policy there, moves the
// model's bounds by the gap, and trains on. It then certifies on episodes that no round saw.
type Calibration struct {
	Simulator Simulator
	// Episodes bounds those of all calls together. 0 takes a default.
	Episodes int
	// Retrain, if not nil, stands in for Train in each round, counted from 1.
	Retrain func(ctx context.Context, round int, moved *envs.Problem, settings Settings) (*Result, error)
	// Measured, if not nil, is told of each round's measurement. Its Model is the policy's training.
	Measured func(round int, result *Result)
}

// calibrator is a Calibration under way.
type calibrator struct {
	Calibration
	*caller
	on       backend.Backend
	settings Settings
	trained  *Result
	moved    *model.Spec // the problem that trained is of
	gaps     []gap.Gap
	readings []reading
}

// Run takes the result of training on the problem with these settings.
func (c Calibration) Run(ctx context.Context, problem *envs.Problem, on backend.Backend, settings Settings, trained *Result) (*Result, error) {
	if err := errors.Join(checkArguments(problem, on), checkSimulatorEpisodes(c.Episodes)); err != nil {
		return nil, err
	}
	spec, start := model.Of(problem), time.Now()
	if ctx == nil || c.Simulator == nil || trained == nil || trained.Policy == nil || len(trained.Constraints) != len(spec.Constraints()) {
		return nil, fault.Input("a context, a simulator and the result of training on the problem are all needed")
	}
	if c.Retrain == nil {
		c.Retrain = func(ctx context.Context, _ int, moved *envs.Problem, settings Settings) (*Result, error) {
			return Train(ctx, moved, on, settings)
		}
	}
	stated := spec.Stated()
	c.Episodes = cmp.Or(c.Episodes, simulatorEpisodes(stated)*(1+4*min(len(stated.Constraints()), 1)))
	k := &calibrator{Calibration: c, caller: newCaller(c.Simulator, stated, seedOf(settings), true), on: on, settings: settings, trained: trained, moved: spec}
	for _, constraint := range stated.Constraints() {
		k.gaps = append(k.gaps, gap.Gap{Signal: constraint})
	}
	verdict, err := k.rounds(ctx)
	if err == nil && verdict == nil {
		verdict, err = k.judge(ctx, k.trained.Policy, c.Episodes-k.used, true)
	}
	if err != nil {
		return nil, err
	}
	onModel, err := Evaluate(ctx, problem, engine.In(engine.Float64, on), k.trained.Policy, Settings{Seed: settings.Seed})
	if err != nil {
		return nil, err
	}
	r := k.conclude(verdict, onModel)
	if err := reviewBesideSimulator(ctx, spec, on, r); err != nil {
		return nil, err
	}
	r.Seconds = trained.Seconds + time.Since(start).Seconds()
	return r, nil
}

// rounds returns a verdict only if the simulator is not worth another call.
func (k *calibrator) rounds(ctx context.Context) (*certify.Verdict, error) {
	for round, share := range roundShares {
		episodes := int(share * float64(k.Episodes))
		if len(k.gaps) == 0 || episodes < fewestToMeasure || k.trained.Diverged > 0 {
			continue
		}
		v, err := k.judge(ctx, k.trained.Policy, episodes, false)
		if err != nil {
			return nil, err
		}
		if k.Measured != nil {
			measured := resultOf(k.spec, v, "simulator")
			measured.Model = k.trained.VerdictBeside(measured)
			k.Measured(round+1, measured)
		}
		if doubt, _ := v.Doubt(); doubt == certify.IgnoredSeed && k.shouldVary(episodes) {
			return v, nil
		}
		k.note(v)
		last := round == len(roundShares)-1
		moved, done := k.move(v, last)
		if done {
			break
		}
		if blended := k.blend(v, round); blended != nil {
			if err := k.adopt(ctx, blended, last); err != nil {
				return nil, err
			}
			continue
		}
		if moved == nil {
			continue
		}
		settings := k.settings
		settings.Init = k.trained.Policy
		next, err := k.Retrain(ctx, round+1, model.Wrap[envs.Problem](moved), settings)
		if errors.Is(err, ErrInput) { // such as a chance too small for the model to certify
			break
		}
		if err != nil {
			return nil, err
		}
		next.Iterations, next.EnvSteps = next.Iterations+k.trained.Iterations, next.EnvSteps+k.trained.EnvSteps
		k.trained, k.moved = next, moved
	}
	return nil, nil
}

// shouldVary reports whether so many episodes are sure to differ, going by the model. A rare event may
// be all that varies, and a small round can miss it.
func (k *calibrator) shouldVary(episodes int) bool {
	varies := k.trained.Objective.StdErr > 0 && k.trained.Objective.Over != string(model.Ever)
	return episodes >= 30 && (varies || slices.ContainsFunc(k.trained.Constraints, func(c Constraint) bool { return c.StdErr > 0 && !c.Chance }))
}

// move takes in a measurement. It gives the problem to train on next, or nil to measure the same policy
// again, unless no further round could help.
func (k *calibrator) move(v *certify.Verdict, last bool) (moved *model.Spec, done bool) {
	next := *k.moved
	next.Signals, next.Calibrated, done = slices.Clone(next.Signals), true, true
	for i := range k.gaps {
		g, c, e, signal := &k.gaps[i], k.trained.Constraints[i], v.Signals[i+1], &next.Constraints()[i]
		g.Add(float64(c.Mean), e, v.Episodes)
		if k.moved.Calibrated && c.Status == Violated && e.Status == certify.Violated {
			return nil, true // the model has no more to give
		}
		margin := k.margin(v, i)
		least, most := g.Range()
		binds := c.Multiplier > 0 || c.Status != Feasible
		if e.Mean >= least+margin && e.Mean <= most-margin && !binds {
			continue
		}
		aim := g.Bound
		if done = false; g.Within == 0 {
			aim += g.Sign * margin
		}
		value, slope, stdErr := g.Solve(aim)
		if g.Within > 0 {
			signal.Within = max(g.Within-margin, g.Within/4) / slope
		} else if binds && c.Status == Feasible {
			value += signal.Bound - float64(c.Mean) // training keeps a margin of its own
		}
		if g.Chance && !(value > 0 && value < 1) || math.IsNaN(value) || math.IsInf(value, 0) {
			continue
		}
		before, worthMoving := k.moved.Constraints()[i], stdErr/4
		if last && g.Within == 0 && g.Sign*(value-before.Bound) < 0 {
			// No round will measure the next policy, so a gain within the noise is not worth giving up one that is known to be safe.
			worthMoving = stdErr
		}
		if signal.Bound = value; slope*(math.Abs(value-before.Bound)+math.Abs(signal.Within-before.Within)) > worthMoving {
			moved = &next
		}
	}
	return moved, done
}

// margin is how far inside its range a constraint should aim, given its latest measurement.
func (k *calibrator) margin(v *certify.Verdict, i int) float64 {
	g, final := &k.gaps[i], k.Episodes/2
	// The last two rounds, with 35% of the episodes, place the aim.
	leeway := calibrationLeeway * math.Sqrt(1+0.5/0.35)
	margin := v.Margin(k.spec, i+1, final, certify.Risk, leeway)
	if least, most := g.Range(); g.Chance {
		margin = min(margin, 0.9*min(most, 1-least))
	} else if math.IsInf(margin, 0) {
		margin = 0
	}
	// A long move lands less surely, and a simulator with no noise still needs some room.
	last := g.Readings[len(g.Readings)-1]
	return margin + 0.03*min(math.Abs(last.Simulator-g.Bound), math.Abs(g.Bound)) + 1e-3*min(math.Abs(last.Simulator-last.Model), math.Abs(g.Bound))
}

// conclude joins the simulator's verdict to the facts of the training.
func (k *calibrator) conclude(v *certify.Verdict, onModel *Result) *Result {
	r, t := resultOf(k.spec, v, "simulator"), k.trained
	r.Method, r.Backend, r.Device, r.Precision, r.Seed, r.Stop = t.Method, t.Backend, t.Device, t.Precision, t.Seed, t.Stop
	r.Iterations, r.EnvSteps, r.Policy, r.Choice, r.Model = t.Iterations, t.EnvSteps, t.Policy, t.Choice, onModel.VerdictBeside(r)
	for i, moved := range k.moved.Constraints()[:len(k.gaps)] {
		c := &r.Constraints[i]
		if c.Multiplier = t.Constraints[i].Multiplier; moved.Bound != k.gaps[i].Bound {
			_, slope, _ := k.gaps[i].Solve(k.gaps[i].Bound)
			c.Multiplier /= Number(slope)
			r.Notes = append(r.Notes, fmt.Sprintf("to aim %q at %.6g on the simulator, the model was trained to a bound of %.6g", c.Name, k.gaps[i].Bound, moved.Bound))
		}
		if c.Status == Violated && len(k.gaps[i].Readings) > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("the model is too far off in %q: it gives %.4g where the simulator gives %.4g, and moving its bound did not close the gap. Bring the model nearer the simulator, or check that the bound can be kept at all",
				c.Name, onModel.Constraints[i].Mean, c.Mean))
		}
	}
	if fewest := int(fewestToMeasure / slices.Max(roundShares)); len(k.gaps) > 0 && k.Episodes < fewest {
		r.Notes = append(r.Notes, fmt.Sprintf("the policy is the model's own: moving the bounds takes at least %d episodes of the simulator, and %d were allowed", fewest, k.Episodes))
	}
	for _, note := range onModel.Notes {
		r.Notes = append(r.Notes, "on the model, "+note)
	}
	return r.stamped(certify.Inputs{})
}
