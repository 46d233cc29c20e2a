package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// A policy is written as formulas if it is small, and else as the corner of its table of weights.
const (
	mostTerms    = 8
	mostFeatures = 128
	mostActions  = 16
)

type policyView struct {
	Facts    []fact
	Formulas []string
	Actions  []string
	Rows     []weightRow
	Note     string
}

type weightRow struct {
	Feature string
	Weights []float64
}

func describePolicy(l *feedback.Law) *policyView {
	if l == nil {
		return nil
	}
	v := &policyView{Facts: []fact{
		{"features", fmt.Sprintf("%s, %s in all", brief(l.FeatureKind), count(len(l.FeatureNames)))},
		{"inputs", list(l.Inputs)}, {"actions", list(l.Actions)},
	}}
	if len(l.States) > 0 {
		v.Facts = append(v.Facts, fact{"states of its own", list(l.States)})
	}
	if len(l.Hidden) > 0 || l.Memory > 0 {
		return describeNetwork(v, l)
	}
	rows := l.Rows()[:min(len(l.Actions), mostActions)]
	if len(l.FeatureNames) <= mostTerms && len(rows) == len(l.Actions) {
		for i, row := range rows {
			v.Formulas = append(append(v.Formulas, formula(l, i, weightedSum(row, l.FeatureNames))), scoreFormulas(l, i)...)
		}
		return v
	}
	for i := range rows {
		v.Actions = append(v.Actions, l.Actions[i])
		v.Formulas = append(v.Formulas, formula(l, i, "weights · features"))
	}
	if l.Base == nil && l.Choices == nil && !strings.Contains(strings.Join(v.Formulas, ""), "(") {
		v.Formulas = []string{"action = weights · features"}
	}
	for j, name := range l.FeatureNames[:min(len(l.FeatureNames), mostFeatures)] {
		v.Rows = append(v.Rows, weightRow{name, column(rows, func(row []float64) float64 { return row[j] })})
	}
	if shown := len(v.Rows) * len(rows); shown < len(l.Weights) {
		v.Note = fmt.Sprintf("The table has %s of %s weights.", count(shown), count(len(l.Weights)))
	}
	return v
}

// describeNetwork leaves the weights out: they tell a reader nothing.
func describeNetwork(v *policyView, l *feedback.Law) *policyView {
	learned := "weights · (features)"
	if len(l.Hidden) > 0 {
		learned = "network(features)"
		v.Facts = append(v.Facts, fact{"hidden layers", strings.ReplaceAll(strings.Trim(fmt.Sprint(l.Hidden), "[]"), " ", ", ")})
	}
	if l.Memory > 0 {
		v.Facts, learned = append(v.Facts, fact{"learned memory", count(l.Memory) + " numbers"}), strings.Replace(learned, ")", ", memory)", 1)
	}
	v.Facts = append(v.Facts, fact{"weights", count(len(l.Weights))})
	for i := range min(len(l.Actions), mostActions) {
		v.Formulas = append(v.Formulas, formula(l, i, learned))
	}
	return v
}

// formula puts an action's base, choice and bounds round its learned part.
func formula(l *feedback.Law, action int, sum string) string {
	c := l.Choices.At(action)
	if l.Base != nil {
		sum = "base + " + sum
	}
	if c.Integer {
		sum = "round(" + sum + ")"
	}
	switch {
	case c.Values != nil && c.Scores() > 0:
		sum = fmt.Sprintf("%s, by how near it is to %s and, between the ends, by a learned score", c.Kind(), sum)
	case c.Values != nil:
		sum = fmt.Sprintf("%s, the nearest to %s", c.Kind(), sum)
	case l.BoundsVary(action):
		sum = fmt.Sprintf("clip(%s, min, max), where the bounds vary", sum)
	default:
		sum = clipped(sum, l.Min[action], l.Max[action])
	}
	if c.Gated {
		idle := stated(min(max(0, l.Min[action]), l.Max[action]), false)
		if l.BoundsVary(action) {
			idle = "clip(0, min, max)"
		}
		sum += ", or " + idle + " while its gate is shut"
	}
	if c.Held {
		sum += ", decided once, at step 0"
	}
	return brief(l.Actions[action]) + " = " + sum
}

// scoreFormulas spells out an action's gate, or the scores of a short list of values, in a policy that is linear in its features.
func scoreFormulas(l *feedback.Law, action int) (formulas []string) {
	c, name := l.Choices.At(action), brief(l.Actions[action])
	if c.Scores() == 0 || c.Scores() > mostTerms {
		return nil
	}
	for j, row := range l.RowsOf(l.Network().Last())[len(l.Actions)+l.Choices[:action].Scores():][:c.Scores()] {
		if sum := weightedSum(row, l.FeatureNames); c.Gated {
			formulas = append(formulas, fmt.Sprintf("the gate of %s is shut while %s > 0", name, sum))
		} else {
			formulas = append(formulas, fmt.Sprintf("the score of %v for %s is %s", c.Values[1+j], name, sum))
		}
	}
	return formulas
}

func weightedSum(weights []float64, names []string) string {
	const digits = 6 // terms in physical units nearly cancel
	var text strings.Builder
	for j, weight := range weights {
		switch {
		case j == 0:
			text.WriteString(significant(weight, digits))
		case weight < 0:
			text.WriteString(" − " + significant(-weight, digits))
		default:
			text.WriteString(" + " + significant(weight, digits))
		}
		switch name := brief(names[j]); {
		case name == "1":
		case strings.ContainsAny(name, " +-?<>="):
			text.WriteString("·(" + name + ")")
		default:
			text.WriteString("·" + name)
		}
	}
	return text.String()
}

func clipped(sum string, low, high float64) string {
	if math.IsInf(low, 0) && math.IsInf(high, 0) {
		return sum
	}
	return fmt.Sprintf("clip(%s, %s, %s)", sum, stated(low, false), stated(high, false))
}

// list joins the first few names.
func list(names []string) string {
	const most = 12
	shown := make([]string, min(len(names), most))
	for i := range shown {
		shown[i] = brief(names[i])
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %s more", strings.Join(shown, ", "), count(len(names)-most))
	}
	return strings.Join(shown, ", ")
}
