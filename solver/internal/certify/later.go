package certify

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// window is some stretches of one horizon, counted from 1, over which a signal is averaged.
type window struct{ first, last int }

func (w window) String() string {
	if w.first == w.last {
		return fmt.Sprint("stretch ", w.first)
	}
	return fmt.Sprintf("stretches %d to %d", w.first, w.last)
}

// reach is the stretches that one sample scores, in rollout.Groups groups of a width.
type reach struct {
	first, width int
	// proves holds if the budgets must be shown to hold in it. In the others, they must not be shown to break.
	proves bool
	// shares are the sizes at which the sample is looked at, in steps, as shares of the verdict's own.
	shares []float64
}

// reaches go from the farthest, where a loop that does not last shows it soonest.
var reaches = []reach{
	{37, 32, false, []float64{1.0 / 32, 1.0 / 4, 1}},
	{9, 4, false, []float64{1.0 / 32, 1.0 / 4, 1}},
	{2, 1, true, []float64{1.0 / 16, 1, 4, 16}},
}

// groups is the window from one group to another.
func (r reach) groups(first, last int) window {
	return window{r.first + first*r.width, r.first + (last+1)*r.width - 1}
}

func (r reach) whole() window { return r.groups(0, rollout.Groups-1) }

const (
	// farthestStep is the last that a sample which proves nothing may reach.
	farthestStep = 1 << 21
	// Each sample has fewestLanes. To meet the few episodes that slowly run away from a budget, it also has the steps of
	// leastEpisodes, or as many as leastEffort pays for.
	fewestLanes, leastEpisodes, leastEffort = 32, 1 << 16, 1 << 33
	// laterIterations is where the reaches' noise begins among a verdict's iterations, and how much of it each has.
	laterIterations = 1 << 16
	// A stretch that is worse than the mean of its reach by so many standard errors must be shown to hold by itself.
	standsOut = 3
	// The objective has decayed if it is worse by this many times its first size and spread.
	decay = 2
)

// Later is a signal after the horizon, in the window where it was worst.
type Later struct {
	Estimate
	// Far holds if that lies beyond the stretches in which the budgets must be shown to hold.
	Far bool
	in  window
}

// worse picks the window that says more against a signal, and of two that pass, the second.
func (h *hearing) worse(signal int, a, b Later) Later {
	rank := map[Status]int{Borderline: 1, Violated: 2}
	if signal == 0 && h.Spec.Signals[0].Sign*(b.Mean-a.Mean) > 0 || rank[a.Status] > rank[b.Status] {
		return a
	}
	return b
}

// Lasts runs only the later stretches of a trial. It gives each signal that must last, by its place.
func (t Trial) Lasts(ctx context.Context, risk float64) (later map[int]Later, steps int64, err error) {
	h := &hearing{Trial: t}
	later, err = h.runOnwards(ctx, risk)
	return later, h.steps, err
}

func (h *hearing) runOnwards(ctx context.Context, risk float64) (map[int]Later, error) {
	if len(h.Spec.Lasting()) == 0 {
		return nil, nil
	}
	kernel, err := h.load(ctx, h.Spec, (*rollout.Loop).Stretches)
	if err != nil {
		return nil, err
	}
	worst := map[int]Later{}
	for n, r := range reaches {
		if r.whole().last*h.Spec.Horizon > farthestStep && !r.proves {
			continue
		}
		found, diverged, err := h.judgeReach(ctx, kernel, r, uint32(n+1)*laterIterations, risk)
		if diverged || err != nil {
			return found, err
		}
		for i, later := range found {
			if farther, seen := worst[i]; seen {
				later = h.worse(i, farther, later)
			}
			worst[i] = later
		}
	}
	return worst, nil
}

// judgeReach takes more episodes until it is clear whether the budgets hold.
func (h *hearing) judgeReach(ctx context.Context, kernel engine.Kernel, r reach, iteration uint32, risk float64) (found map[int]Later, diverged bool, err error) {
	whole, groups, lanes := h.tallyOfCounted(r.whole()), make([]*tally, rollout.Groups), 0
	for g := range groups {
		groups[g] = h.tallyOver(r.groups(g, g))
	}
	task := engine.Task{Stream: h.Stream, Params: append(slices.Clone(h.Law.Weights), float64(r.first), float64(r.width)), Rows: true}
	task.Iteration += iteration
	least := min(leastEpisodes, leastEffort/((h.Spec.Effort()+float64(len(h.Law.Weights)))*float64(h.Spec.Horizon)))
	if !slices.ContainsFunc(h.Spec.Lasting(), func(signal int) bool { return signal > 0 }) {
		least = 0
	}
	most := 2 * h.Episodes // a mean of several stretches has a wider bound than one chance
	if h.Spec.Deterministic() {
		most = 1
	}
	fewest := fewestLanes
	for _, i := range h.Spec.Lasting() {
		if i > 0 && r.proves {
			fewest = max(fewest, EpisodesForWorst(h.Spec.Signals[i]))
		}
	}
	for _, share := range r.shares {
		for wanted := min(max(int(max(share*float64(h.Episodes), least))/r.whole().last, fewest), most); lanes < wanted; task.Iteration++ {
			task.Lanes = min(wanted-lanes, rollout.ChunkEpisodes)
			result, err := rollout.RunOne(ctx, kernel, task)
			if err != nil {
				return nil, false, err
			}
			h.steps, lanes = h.steps+result.Steps, lanes+task.Lanes
			h.addGroups(result.Rows, whole, groups)
		}
		var open bool
		if found, open = h.weigh(r, whole, groups, risk/float64(len(r.shares))); !open {
			break
		}
	}
	return found, whole.diverged > 0, nil
}

// tallyOver is for each signal's mean over a window, which is no longer 0 or 1 if that is several stretches.
func (h *hearing) tallyOver(w window) *tally {
	t := newTally(h.Spec)
	for i := range t.known {
		if known := &t.known[i]; known.ends && w.first < w.last {
			known.ends, known.jump = false, known.high-known.low
		}
	}
	return t
}

// addGroups deals out the rows of Loop.Stretches.
func (h *hearing) addGroups(rows []float64, whole *tally, groups []*tally) {
	lasting := h.Spec.Lasting()
	width := rollout.Groups*len(lasting) + 1
	part, mean := make([]float64, len(rows)/width*h.width()), make([]float64, len(rows)/width*h.width())
	for g, group := range groups {
		for episode := range len(rows) / width {
			row, at := rows[episode*width:][:width], episode*h.width()
			for j, i := range lasting {
				part[at+i] = row[g*len(lasting)+j]
			}
			mean[at+h.width()-1] = row[width-1]
		}
		group.add(part)
		for _, i := range lasting {
			counted := group.counted(i)
			for at := i; at < len(part); at += h.width() {
				mean[at] += counted(part[at]) / rollout.Groups
			}
		}
	}
	whole.add(mean)
}

// weigh gives each signal's worst window in a reach, and reports whether more episodes might change a verdict.
func (h *hearing) weigh(r reach, whole *tally, groups []*tally, risk float64) (found map[int]Later, open bool) {
	found, all := map[int]Later{}, whole.verdict(risk)
	var each []*Verdict
	for _, group := range groups {
		each = append(each, group.verdict(risk/rollout.Groups))
	}
	averageWorst(all, each, groups[0])
	broken := all.Diverged > 0
	for _, i := range h.Spec.Lasting() {
		signal, worst := h.Spec.Signals[i], Later{all.Signals[i], !r.proves, r.whole()}
		// In a reach that proves nothing, a value passes unless it is shown to break, and is looked at again if it seems to.
		excuse := func(l Later) Later {
			if r.proves {
				return h.onEveryPlant(i, l)
			}
			if l.Status == Borderline {
				l.Status, open = Feasible, open || statusOf(signal, l.Mean, l.Mean, l.StdErr) != Feasible
			}
			return l
		}
		worst = excuse(worst)
		for g, v := range each {
			one := Later{v.Signals[i], !r.proves, r.groups(g, g)}
			if signal.Worst > 0 {
				one.in.first = one.in.last
			}
			lag := signal.Sign * (all.Signals[i].Mean - one.Mean)
			if signal.Within > 0 {
				lag = math.Abs(lag)
			}
			if one.Status == Violated || lag > standsOut*one.StdErr {
				worst = h.worse(i, excuse(one), worst)
			}
		}
		if all.Diverged > 0 {
			worst = Later{Estimate{Mean: math.NaN(), Status: Violated}, true, r.whole()}
		}
		found[i], open, broken = worst, open || worst.Status == Borderline, broken || worst.Status == Violated
	}
	return found, open && !broken
}

// Decayed reports whether an objective is far worse after the horizon, given its sign and its first mean and spread.
func (l Later) Decayed(sign, mean, spread float64) bool {
	return !(sign*(mean-l.Mean) <= decay*(math.Abs(mean)+spread)+3*l.StdErr)
}

// judgeLater doubts each budget that does not last.
func (h *hearing) judgeLater(ctx context.Context, v *Verdict, risk float64) (err error) {
	const advice = "The plant is taken to run on; if the task really ends at the horizon, state runs_on = false"
	v.Later, err = h.runOnwards(ctx, risk)
	for _, i := range h.Spec.Lasting()[:len(v.Later)] {
		later, signal, first := v.Later[i], h.Spec.Signals[i], v.Signals[i]
		switch {
		case math.IsNaN(later.Mean):
			for _, i := range h.Spec.Lasting() {
				v.doubt(i, Horizon)
			}
			v.note("episodes that go on past the horizon of %d steps become NaN or infinite, by the end of stretch %d. %s", h.Spec.Horizon, later.in.last, advice)
			return err
		case i == 0:
			if later.Decayed(signal.Sign, first.Mean, first.StdErr*math.Sqrt(float64(v.Episodes))) {
				v.note("the objective does not last: it is %.4g in %v of %d steps. %s", later.Mean, later.in, h.Spec.Horizon, advice)
			}
		case later.Status == Violated:
			v.doubt(i, Horizon)
			v.note("%q does not last: it is %.4g in %v of %d steps. %s", signal.Name, later.Mean, later.in, h.Spec.Horizon, advice)
		case later.Doubt == UncertainPlant && first.Status == Feasible:
			v.doubt(i, Horizon)
			v.note("%q may not last: it is %.4g in %v of %d steps, which leaves too little room for the plants that the log allows. %s", signal.Name, later.Mean, later.in, h.Spec.Horizon, advice)
		case later.Status == Borderline && first.Status == Feasible:
			v.doubt(i, Horizon)
			v.note("%q may not last: it is %.4g ± %.2g in %v of %d steps, which is too near its bound to tell. %s", signal.Name, later.Mean, later.StdErr, later.in, h.Spec.Horizon, advice)
		}
	}
	return err
}
