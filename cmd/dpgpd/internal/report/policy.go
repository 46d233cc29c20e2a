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
			v.Formulas = append(v.Formulas, formula(l, i, weightedSum(row, l.FeatureNames)))
		}
		return v
	}
	for i := range rows {
		v.Actions = append(v.Actions, l.Actions[i])
		v.Formulas = append(v.Formulas, formula(l, i, "weights · features"))
	}
	if l.Base == nil && !strings.Contains(strings.Join(v.Formulas, ""), "(") {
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

// formula puts an action's base and bounds round its learned part.
func formula(l *feedback.Law, action int, sum string) string {
	if l.Base != nil {
		sum = "base + " + sum
	}
	if l.BoundsVary(action) {
		return fmt.Sprintf("%s = clip(%s, min, max), where the bounds vary", brief(l.Actions[action]), sum)
	}
	return brief(l.Actions[action]) + " = " + clipped(sum, l.Min[action], l.Max[action])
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
