package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/dpgpd/dpgpd/solver"
)

// The picture has so many bars, on a logarithmic axis between these shares.
const mostMargins, leastShare, mostShare = 16, 1e-4, 10

// marginsView is the picture of a review.
type marginsView struct {
	Sentence, Caption string
	Bars              []marginBar
	Ticks             []marginTick
}

type marginBar struct{ Words, Width, GivesWay string }

type marginTick struct{ At, Label string }

// Tightest says what a review found first. It is empty if there was none.
func Tightest(m *solver.Margins) string {
	ranked := m.Ranked()
	switch {
	case m == nil:
		return ""
	case m.Broken != "":
		return fmt.Sprintf("There is no margin: on the plant as modelled, %s.", givesWay(m.Broken))
	case len(ranked) == 0:
		return "The review found no change that the policy does not survive."
	}
	return fmt.Sprintf("The tightest margin is %s. Past that, %s.", describeMargin(ranked[0]), givesWay(ranked[0].GivesWay))
}

// Scope says what a review did not cover, if anything.
func Scope(m *solver.Margins) string {
	var said []string
	switch covered := len(m.Inputs) + len(m.Actions); {
	case m.Quick && m.LeftOut != nil:
		said = append(said, fmt.Sprintf("That is a quick look at %d of the %d inputs and actions.", covered, covered+len(m.LeftOut)))
	case m.Quick:
		said = append(said, "That is a quick look at the inputs and actions.")
	case m.LeftOut != nil:
		said = append(said, "Not varied: "+list(m.LeftOut)+".")
	}
	if m.AtRest {
		said = append(said, "Nothing moves the inputs, so no instability can show: give the plant noise, or another start.")
	}
	return strings.Join(said, " ")
}

func givesWay(name string) string {
	switch name {
	case "objective":
		return "the objective worsens by a tenth"
	case "divergence":
		return "an episode diverges"
	}
	return name + " gives way"
}

// Limit spells one finely enough to tell it from its value in the model.
func Limit(limit, nominal float64) string {
	if distance := limit - nominal; nominal != 0 && distance != 0 {
		return significant(limit, min(max(decade(limit)-decade(distance)+2, 2), 12))
	}
	if limit == nominal || limit == math.Round(limit) {
		return significant(limit, 6)
	}
	return significant(limit, 2)
}

func describeMargin(m solver.Margin) string {
	name, limit := brief(m.Name), Limit(m.Limit, m.Nominal)
	spread := fmt.Sprintf(" (%s%% of its spread)", significant(100*m.Share, 2))
	switch m.Kind {
	case "noise":
		return "noise up to " + limit + " on " + name + spread
	case "bias_low":
		return "a bias down to " + limit + " on " + name + spread
	case "bias_high":
		return "a bias up to " + limit + " on " + name + spread
	case "gain_low":
		return "a gain down to " + limit + " on " + name
	case "gain_high":
		return "a gain up to " + limit + " on " + name
	case "delay":
		return "an added delay of up to " + limit + " on " + name + ", in steps"
	case "low":
		return name + " down to " + limit + " (from " + significant(m.Nominal, 6) + ")"
	default:
		return name + " up to " + limit + " (from " + significant(m.Nominal, 6) + ")"
	}
}

func drawMargins(m *solver.Margins) *marginsView {
	if m == nil {
		return nil
	}
	view, ranked := &marginsView{Sentence: Tightest(m) + " " + Scope(m)}, m.Ranked()
	if m.Broken != "" || len(ranked) == 0 {
		return view
	}
	place := func(share float64) string {
		return fmt.Sprintf("%.1f%%", 100*min(max(math.Log(share/leastShare)/math.Log(mostShare/leastShare), 0.005), 1))
	}
	for _, margin := range ranked[:min(len(ranked), mostMargins)] {
		view.Bars = append(view.Bars, marginBar{describeMargin(margin), place(margin.Share), brief(margin.GivesWay)})
	}
	for _, share := range []float64{0.001, 0.01, 0.1, 1} {
		view.Ticks = append(view.Ticks, marginTick{place(share), significant(100*share, 3) + "%"})
	}
	view.Caption = fmt.Sprintf("The %d tightest of %d limits, each for one change alone, on %s episodes. A bar is the change as a share of the spread of the input, "+
		"action or noise, or of the param's value; a step of delay counts as 10%%.", len(view.Bars), len(ranked), count(m.Episodes))
	return view
}
