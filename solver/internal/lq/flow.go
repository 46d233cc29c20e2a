package lq

import (
	"maps"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// flow replaces the law of each state that has a rate by its exact value after one step, through which all else is held.
func flow(spec *model.Spec, laws []poly) {
	all := poly{terms: map[term]float64{}}
	for i, law := range laws {
		if spec.HasRate[i] {
			maps.Copy(all.terms, law.terms)
			maps.Copy(all.terms, variable(1+i).terms)
		}
	}
	terms, places := all.sorted(), map[term]int{}
	for place, t := range terms {
		places[t] = place
	}
	placeOf := func(state int) int { return places[term{0, int32(1 + state)}] }
	rates := mat.NewDense(len(terms), len(terms), nil)
	for i, law := range laws {
		for t, c := range law.terms {
			if spec.HasRate[i] {
				rates.Set(placeOf(i), places[t], c*spec.Dt)
			}
		}
	}
	var step mat.Dense
	step.Exp(rates)
	for i := range laws {
		if !spec.HasRate[i] {
			continue
		}
		laws[i] = poly{terms: map[term]float64{}, degree: 1}
		for place, t := range terms {
			laws[i].terms[t] = step.At(placeOf(i), place)
		}
	}
}
