package solver

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

const (
	// choosingShare of the episodes pick from a shortlist of policies, and the rest certify the one picked.
	choosingShare, shortlist, latestListed = 0.4, 6, 2
	// By default, all of those are so many times what one verdict takes.
	verdictsAsked = 2
	// episodesOnModel give the model's own verdict, which is only shown.
	episodesOnModel = 512
)

// trial is a policy, with its episodes on the simulator.
type trial struct {
	policy *policy.Policy
	key    []byte
	values [][]float64
	// foretold has each signal on the model that it was trained on, and is nil for one from an earlier sitting.
	foretold, multipliers []float64
}

func (k *learner) trialOf(p *policy.Policy) *trial {
	key, _ := p.MarshalJSON() // a policy that has run can be written
	at := slices.IndexFunc(k.tried, func(t *trial) bool { return bytes.Equal(t.key, key) })
	if at < 0 {
		at, k.tried = len(k.tried), append(k.tried, &trial{policy: p, key: key})
	}
	return k.tried[at]
}

func (t *trial) means() []float64 {
	means := make([]float64, len(t.values[0]))
	for _, episode := range t.values {
		for i, value := range episode {
			means[i] += value / float64(len(t.values))
		}
	}
	return means
}

func (k *learner) certificateEpisodes() int {
	return max(int((1-choosingShare)*float64(k.allEpisodes())), 2)
}

func (k *learner) allEpisodes() int { return cmp.Or(k.Episodes, verdictsAsked*randomEpisodes(k.spec)) }

// verdictOn is nil for a policy that has not been measured.
func (k *learner) verdictOn(t *trial) *certify.Verdict {
	if len(t.values) == 0 {
		return nil
	}
	v, _ := certify.Outside(k.spec, t.values, certify.Risk) // each batch has been checked
	return v
}

// room is how far inside its bound a constraint's mean must lie for the certificate to pass.
func (k *learner) room(v *certify.Verdict, signal int, leeway float64) float64 {
	room := v.Margin(k.spec, signal, k.certificateEpisodes(), certify.Risk, leeway)
	if math.IsInf(room, 0) || math.IsNaN(room) {
		return 0
	}
	return room
}

// aims moves each bound by how far the latest policies' real values lay from what their models foretold. A value that
// is never negative moves by a ratio, so that its bound stays above 0.
func (k *learner) aims() []model.Signal {
	const fading = 0.7
	signals := slices.Clone(k.fitted.Signals)
	for i := 1; i < len(signals); i++ {
		s, positive := &signals[i], signals[i].Bound > 0 && signals[i].Within == 0
		for _, b := range k.batches {
			positive = positive && !slices.ContainsFunc(b.Values, func(episode []float64) bool { return episode[i] < 0 })
		}
		scale := func(value float64) float64 {
			if positive {
				return math.Log(max(value, 0) + s.Bound/2)
			}
			return value
		}
		var gap, room, weight float64
		for _, t := range k.tried {
			if v := k.verdictOn(t); v != nil && t.foretold != nil && v.Diverged == 0 && !math.IsNaN(t.foretold[i]) {
				gap, room, weight = fading*gap+scale(v.Signals[i].Mean)-scale(t.foretold[i]), fading*room+k.room(v, i, calibrationLeeway), fading*weight+1
			}
		}
		if weight == 0 {
			continue
		}
		if gap, room = gap/weight, room/weight; s.Within > 0 {
			s.Bound, s.Within = s.Bound-gap, max(s.Within-room, s.Within/4)
		} else if positive {
			aim := s.Bound + s.Sign*min(room, s.Bound/2)
			moved := max(math.Exp(scale(aim)-gap)-s.Bound/2, s.Bound/10)
			if s.Bound = moved; s.Over == model.Ever {
				s.Bound = min(moved, (1+k.spec.Signals[i].Bound)/2)
			}
		} else {
			s.Bound += s.Sign*room - gap
		}
	}
	return signals
}

// rank is lower for a better policy: first how far it seems from passing the certificate, and then its objective.
func (k *learner) rank(t *trial, leeway float64) []float64 {
	v := k.verdictOn(t)
	if v == nil || v.Diverged > 0 {
		return []float64{math.Inf(1), 0}
	}
	short := 0.0
	for i, c := range k.spec.Constraints() {
		low, high := c.Range()
		mean, room := v.Signals[i+1].Mean, k.room(v, i+1, leeway)
		short += max(low+room-mean, mean+room-high, 0) / cmp.Or(math.Abs(c.Bound), c.Within, 1)
	}
	return []float64{short, -k.spec.Signals[0].Sign * v.Signals[0].Mean}
}

// choose measures a few policies on the same episodes: the latest, and the best of the others.
func (k *learner) choose(ctx context.Context) (*trial, error) {
	ranked := func(trials []*trial, leeway float64) []*trial {
		return slices.SortedStableFunc(slices.Values(trials), func(a, b *trial) int { return slices.Compare(k.rank(a, leeway), k.rank(b, leeway)) })
	}
	trials := slices.DeleteFunc(slices.Clone(k.tried), func(t *trial) bool { return t.values == nil && t.foretold == nil })
	earlier := max(len(trials)-latestListed, 0)
	field := slices.Concat(trials[earlier:], ranked(trials[:earlier], 0)[:min(earlier, shortlist-latestListed)])
	episodes := (k.allEpisodes() - k.certificateEpisodes()) / len(field)
	if len(field) == 1 || episodes < 2 {
		slices.Reverse(trials) // so that, if none was measured, it is the last
		return ranked(trials, 0)[0], nil
	}
	k.say("choosing among %d policies, on %d episodes each", len(field), episodes)
	seed := k.nextSeed()
	for _, t := range field {
		var err error
		if t.values, err = k.values(ctx, t.policy, episodes, seed); err != nil {
			return nil, err
		}
		if _, err := certify.Outside(k.spec, t.values, certify.Risk); err != nil {
			return nil, fault.Input("the simulator's table: %w", err)
		}
		k.say("on the simulator: %s", k.describe(t.means()))
	}
	return ranked(field, calibrationLeeway)[0], nil
}

// conclude certifies the policy that was chosen.
func (k *learner) conclude(ctx context.Context) (*Result, error) {
	best, err := k.choose(ctx)
	if err != nil {
		return nil, err
	}
	k.say("certifying on %d episodes", k.allEpisodes()-k.used)
	verdict, err := k.judge(ctx, best.policy, k.allEpisodes()-k.used, true)
	if err != nil {
		return nil, err
	}
	on := k.job.On
	onModel, err := Evaluate(ctx, model.Wrap[envs.Problem](k.fitted), engine.In(engine.Float64, on), best.policy, Settings{Seed: k.settings.Seed, Episodes: episodesOnModel})
	if err != nil {
		return nil, err
	}
	r := resultOf(k.spec, verdict, "simulator")
	r.Method, r.Backend, r.Device, r.Precision, r.Seed = k.settings.Method, on.Info().Name, on.Info().Device, string(on.Info().Precision), *k.settings.Seed
	r.Iterations, r.EnvSteps, r.SimulatorSteps, r.Policy, r.Model = k.total.Iteration, k.total.EnvSteps, k.logged, best.policy, onModel.Verdict()
	if r.Choice = newChoice(feedback.Of(best.policy), nil); r.Status != Feasible {
		r.Notes = append(r.Notes, "no round gave a policy that surely holds the budgets on the simulator. More of its steps would give a better model, and more of its episodes a sharper verdict")
	}
	for i, multiplier := range best.multipliers {
		r.Constraints[i].Multiplier = Number(multiplier)
	}
	if err := reviewBesideSimulator(ctx, k.fitted, on, r); err != nil {
		return nil, err
	}
	return r.stamped(certify.Inputs{}), nil
}
