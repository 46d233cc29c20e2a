package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/solver"
)

// Estimate is one element of a fitted param.
type Estimate struct {
	Name          string
	Value, StdErr float64
}

// Determined holds unless the logs leave the element open.
func (e Estimate) Determined() bool { return finite(e.StdErr) }

// Estimates lists the elements of the free params, in the problem's order.
func Estimates(fit *solver.FitResult) (list []Estimate) {
	for _, name := range fit.Free {
		p := fit.Params[name]
		for i, value := range p.Value.Elements {
			list = append(list, Estimate{elementName(name, p.Value, i), float64(value), element(p.StdErr, i)})
		}
	}
	return list
}

// Misfits is a table, with its header, of each measured element's errors.
func Misfits(fit *solver.FitResult, spell func(rms float64) string) [][]string {
	head, sets := []string{"rms of a free run", "fit"}, []map[string]solver.Misfit{fit.Fit}
	if len(fit.Validation) > 0 {
		head, sets = append(head, "validation"), append(sets, fit.Validation)
	}
	if len(fit.HeldOut) > 0 {
		head, sets = append(head, "held out"), append(sets, fit.HeldOut)
	}
	rows := [][]string{head}
	for _, name := range fit.Measured {
		for i := range fit.Fit[name].RMS.Elements {
			row := []string{elementName(name, fit.Fit[name].RMS, i)}
			for _, set := range sets {
				text := "not finite"
				if rms := element(set[name].RMS, i); finite(rms) {
					text = spell(rms)
				}
				row = append(row, text)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// Confounded has a sentence for each group of params that the logs leave open.
func Confounded(fit *solver.FitResult) (sentences []string) {
	var idle []string
	for _, group := range fit.Confounded {
		if len(group) > 1 {
			sentences = append(sentences, fmt.Sprintf("The logs cannot tell apart %s.", enumerate(group, "and")))
		} else {
			idle = append(idle, group...)
		}
	}
	if idle != nil {
		sentences = append(sentences, fmt.Sprintf("Nothing in the logs depends on %s.", enumerate(idle, "or")))
	}
	return sentences
}

// FitNotes is the fit's notes, and one on its restarts if it has any.
func FitNotes(fit *solver.FitResult) []string {
	if fit.Restart == 0 {
		return fit.Notes
	}
	return append(slices.Clone(fit.Notes), fmt.Sprintf("A free run starts again every %s rows, so its error is that of a forecast so far ahead.", count(fit.Restart)))
}

func enumerate(names []string, conjunction string) string {
	const mostNamed = 12
	if len(names) > mostNamed {
		names = append(names[:mostNamed-1:mostNamed-1], fmt.Sprint(len(names)-mostNamed+1, " more"))
	}
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}

func element(n solver.Numbers, i int) float64 {
	if i >= len(n.Elements) {
		return math.NaN()
	}
	return float64(n.Elements[i])
}

func elementName(name string, n solver.Numbers, i int) string {
	switch {
	case len(n.Elements) == 1:
		return name
	case n.Columns > 0:
		return fmt.Sprintf("%s[%d, %d]", name, i/n.Columns, i%n.Columns)
	}
	return fmt.Sprintf("%s[%d]", name, i)
}
