// Package labtest states tiny problems with known answers, on which each part of the search is tested alone.
package labtest

import (
	"fmt"
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/survey"
)

// UnitBox is the keys of an action between −1 and 1.
const UnitBox = "min = -1\nmax = 1"

// Plant is a problem file with one state x, one action u, and standard normal noise w if it is Noisy.
type Plant struct {
	Horizon       int
	Init, Next    string
	Action        string // its keys
	Minimize, And string // And follows the objective's value: its further keys, then other tables
	Noisy         bool
}

// Halfway cancels x with a mean effort of 1/4, which takes u = −x/2. Its multiplier is 1.
var Halfway = Plant{
	Horizon: 4, Init: "normal(0, 1)", Next: "w", Noisy: true, Action: "min = -3\nmax = 3",
	Minimize: "(x + u)^2", And: "over = 'average'\n" + Budget("u^2", "average", 0.25),
}

// Function is the problem of minimizing an expression of u, which has so many elements between −4 and 4.
func Function(size int, value string) Plant {
	return Plant{Horizon: 1, Init: "0", Next: "x", Action: fmt.Sprintf("size = %d\nmin = -4\nmax = 4", size), Minimize: value}
}

// Budget is the table of a constraint.
func Budget(value, over string, bound float64) string {
	return fmt.Sprintf("[[constraint]]\nname = 'budget'\nvalue = '%s'\nover = '%s'\nat_most = %v\n", value, over, bound)
}

// Must is for calls that cannot fail in a sound test.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check is Must for a call that gives nothing else.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Near compares two numbers.
func Near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

// Affine is the policy u = gain × x + offset.
func Affine(gain, offset float64) lab.Candidate {
	return lab.Candidate{Shape: lab.Affine, Weights: []float64{gain, offset}}
}

// Setup puts the problem on the CPU.
func (p Plant) Setup(t testing.TB) lab.Setup {
	text := fmt.Sprintf("discount = 1\nhorizon = %d\n[[state]]\nname = 'x'\ninit = '%s'\nnext = '%s'\n[[action]]\nname = 'u'\n%s\n[objective]\nminimize = '%s'\n%s\n",
		p.Horizon, p.Init, p.Next, p.Action, p.Minimize, p.And)
	if p.Noisy {
		text += "[[noise]]\nname = 'w'\ndraw = 'normal(0, 1)'\n"
	}
	return SetupOf(t, text)
}

// SetupOf is Setup for any problem file.
func SetupOf(t testing.TB, text string) lab.Setup {
	on := Must(backend.Open("cpu", backend.Options{}))
	t.Cleanup(func() { on.Close() })
	return lab.Setup{Problem: model.Of(Must(envs.Parse("plant.toml", []byte(text), nil))), Backend: on}
}

// Bench is a lab just past its survey.
type Bench struct {
	*lab.Lab
	Aim goal.Aim
	// First holds the survey's policies, the resting one first.
	First []lab.Candidate
	t     testing.TB
}

// Surveyed opens a lab on the problem.
func (p Plant) Surveyed(t testing.TB) Bench { return Survey(t, p.Setup(t)) }

// Survey opens a lab.
func Survey(t testing.TB, setup lab.Setup) Bench {
	l := Must(setup.Simulate(lab.Rigour{})).Open(lab.State{})
	aim, first, err := survey.Run(t.Context(), l, lab.Affine)
	Check(err)
	return Bench{l, aim, first, t}
}

// Estimate gives a policy its values on fresh episodes.
func (b Bench) Estimate(c lab.Candidate) lab.Candidate {
	return Must(b.EvaluateOne(b.t.Context(), b.Fresh(), 1<<14, c))
}

// Run gives a searcher some effort, and estimates its best policy.
func (b Bench) Run(s search.Searcher, effort float64) lab.Candidate {
	Must(s.Advance(b.t.Context(), b.Lab, b.Aim, b.Effort+effort))
	return b.Estimate(s.Best())
}
