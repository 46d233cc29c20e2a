package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// row is a problem, the kind of policy to train on it, and the objective to reach.
type row struct {
	problem, features string
	memory            int
	target            float64
	quick             bool
}

// Each target is a few percent short of the best policy of its kind that any method has found, or equals it.
var rows = []row{
	{problem: "pendulum-v1", features: "neural", target: -145, quick: true},
	{problem: "swingup", features: "neural", target: 154},
	{problem: "cartswing", features: "neural", target: 0.40},
	{problem: "unstable", features: "neural", target: 66_000},
	{problem: "hazards", features: "neural", target: 1.18, quick: true},
	{problem: "parking", features: "neural", target: 0.58},
	{problem: "lander", features: "neural", target: 0.90},
	{problem: "race", features: "neural", target: 8.5},
	{problem: "drone", features: "neural", target: 26.5},
	{problem: "cstr", features: "neural", target: 0.0153},
	{problem: "circle", features: "neural", target: 50},
	{problem: "goal", features: "neural", target: 23},
	{problem: "lost-sales", features: "neural", target: 4.43},
	{problem: "encoders", features: "neural", memory: 2, target: 0.0332},

	{problem: "cstr", features: "affine", target: 0.016, quick: true},
	{problem: "drone", features: "affine", target: 28.9},
	{problem: "race", features: "affine", target: 4.75},
	{problem: "unstable", features: "affine", target: 2.8e6},
	{problem: "lost-sales", features: "affine", target: 4.43, quick: true},
	{problem: "pendulum-v1", features: "quadratic", target: -160},
}

func (r row) name() string { return r.problem + "." + r.features }

// arguments are those of dpgpd that train the row, from the repository's root.
func (r row) arguments() []string {
	folder := filepath.Join("examples", "suite")
	if r.problem == "pendulum-v1" {
		folder = "examples"
	}
	arguments := []string{"train", filepath.Join(folder, r.problem+".toml"), "--features", r.features}
	if r.memory > 0 {
		arguments = append(arguments, "--memory", strconv.Itoa(r.memory))
	}
	return arguments
}

func choose(names *regexp.Regexp, quick bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !names.MatchString(r.name()) || quick && !r.quick })
}
