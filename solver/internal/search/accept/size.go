package accept

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// marginCost is the share of the objective's worth that the margins should cost, and that its standard error should be.
	marginCost = 5e-4
	// leeway, in standard errors, covers the noise of both the aim and the certificate.
	leeway = 2.5
	// roundingMargin, a share of a constraint's unit, covers a change of backend or precision.
	roundingMargin = 2e-5
	fewestEpisodes = 1 << 12
	// A chance gets at least this many times the episodes that could just certify it.
	chanceSample = 30
	// worstSample is the like for the mean of a worst share.
	worstSample = 16
	// laterCost is what the later stretches of a plant that runs on cost, in horizons.
	laterCost = 4
)

// riskShares split the certificate's risk among its tries.
var riskShares = []float64{0.7, 0.2, 0.1}

func tryRisk(goals, try int) float64 {
	return certify.Risk * riskShares[try] / float64(max(goals-1, 1))
}

// CheckChances refuses a chance that no sample within a limit could certify.
func CheckChances(spec *model.Spec, limit int) error {
	for _, c := range spec.Constraints() {
		if needed := certify.EpisodesForChance(c, tryRisk(len(goal.Goals(spec)), 0)); c.Over == model.Ever && !spec.Deterministic() && needed > float64(limit) {
			return fault.Input("constraint %q: certifying a chance of %g would take at least %.0f episodes, and the sample limit is %d; loosen the bound, or raise solver.episodes and solver.max_steps",
				c.Name, c.Bound, needed, limit)
		}
	}
	return nil
}

// Allowance is what one sample of the certificate's size may cost: as a rule, and where a rare chance or too few episodes call for more.
type Allowance struct{ Usual, Most float64 }

// Episodes sizes the certificate for a policy like this one: as many as make the margins cheap and the objective precise.
func (a Allowance) Episodes(l *lab.Lab, aim goal.Aim, c lab.Candidate) int {
	if l.Spec.Deterministic() {
		return 1
	}
	cost, wanted, least, needed := 0.0, 0.0, float64(fewestEpisodes), 0.0
	for i := 1; i < len(aim.Goals); i++ {
		g, price := aim.Goals[i], aim.Worth/aim.Unit(i)
		if c.Prices != nil {
			price = c.Prices[i]
		}
		cost += price * margin(l, aim, c.At, g.Signal, 1, 0)
		// A slack constraint needs its margin to fit in its slack, or in a hundredth of its unit.
		slack := min(max(g.Sign*(c.At.Mean[g.Signal]-g.Bound)/2, aim.Unit(i)/100), room(l, aim, g.Signal))
		wanted = max(wanted, math.Pow(6*c.At.SD[g.Signal]/max(slack, 1/vec.Huge), 2))
		if just := certify.EpisodesForChance(l.Spec.Signals[g.Signal], tryRisk(len(aim.Goals), 0)); aim.Chance[g.Signal] && just <= 2*float64(l.Affordable(c.Shape, a.Most)) {
			least, needed = max(least, chanceSample*just), max(needed, just)
		}
	}
	if just := float64(certify.EpisodesForWorst(l.Spec.Signals...)); just <= 2*float64(l.Affordable(c.Shape, a.Most)) {
		least, needed = max(least, worstSample*just), max(needed, just)
	}
	wanted = vec.FirstPositive(max(wanted, math.Pow(max(cost, c.At.SD[0]/2)/(marginCost*aim.Worth), 2)), least)
	dearer := dearness(l)
	if slices.Contains(aim.Never, true) { // a far larger sample must be clean first
		dearer *= neverSample
	}
	usual := float64(l.Affordable(c.Shape, a.Usual/dearer))
	// Margins that would still cost far more than they should are worth a larger sample.
	usual = min(wanted, usual*min(max(vec.FirstPositive(cost/math.Sqrt(usual)/(4*marginCost*aim.Worth), 1), 1), 2), max(usual, float64(l.Affordable(c.Shape, a.Most/dearer))))
	// The reserve allows for the later stretches, but not for a fitted model's plants.
	most := a.Most / (1 + certify.PlantsCost(l.Problem)/laterCost)
	return int(max(usual, min(least, float64(l.Affordable(c.Shape, most))), needed))
}

// dearness is about how many of the search's episodes one of a verdict's costs. Dearer ones are fewer, at the cost of wider margins.
func dearness(l *lab.Lab) float64 {
	stretches := float64(max(l.Rigour.Stretches, 1))
	return (1 + l.Surcharge) * (max(1, laterCost*vec.Indicator(len(l.Problem.Lasting()) > 0)/stretches) + certify.PlantsCost(l.Problem)/stretches)
}

// Margins says how far inside its bound to aim each constraint, for a try of the certificate on so many episodes to pass.
func Margins(l *lab.Lab, aim goal.Aim, e goal.Estimate, episodes, try int) []float64 {
	margins := make([]float64, len(l.Spec.Signals))
	for i := 1; i < len(margins); i++ {
		margins[i] = min(margin(l, aim, e, i, episodes, try), room(l, aim, i))
	}
	return margins
}

func margin(l *lab.Lab, aim goal.Aim, e goal.Estimate, signal, episodes, try int) float64 {
	if aim.Never[signal] {
		return 0
	}
	spread := e.SD[signal]
	if bound := aimed(l, aim, signal).Bound; aim.Chance[signal] && !l.Spec.Deterministic() {
		spread = math.Sqrt(max(bound*(1-bound), 0))
	}
	errors := distuv.UnitNormal.Quantile(1-tryRisk(len(aim.Goals), try)) + leeway + float64(try)
	return errors*spread/math.Sqrt(float64(episodes)) + roundingMargin*aim.Units[signal]*float64(1+10*try)
}

// room is the widest margin that leaves a constraint something to aim at.
func room(l *lab.Lab, aim goal.Aim, signal int) float64 {
	const share = 0.9
	switch c := aimed(l, aim, signal); {
	case c.Within > 0:
		return share * c.Within
	case l.Chances[signal]:
		return share * max(c.Sign*(vec.Indicator(c.Sign > 0)-c.Bound), 0)
	default:
		return math.Inf(1)
	}
}
