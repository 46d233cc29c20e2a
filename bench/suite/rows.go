package main

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// row is a problem, the kind of policy to ask for if any, and the objective to reach.
type row struct {
	// problem is the file's path without its ending: under examples/, unless it is absolute.
	problem, features string
	memory            int
	target            float64 // NaN for none
	quick             bool
}

// Each target is a few percent short of the best policy of its kind that any method has found, or equals it.
var rows = []row{
	{problem: "pendulum-v1", target: -139, quick: true},
	{problem: "suite/swingup", target: 149},
	{problem: "suite/cartswing", target: 0.40},
	{problem: "suite/unstable", target: 66_000},
	{problem: "suite/hazards", target: 1.18, quick: true},
	{problem: "suite/parking", target: 0.58},
	{problem: "suite/lander", target: 0.90},
	{problem: "suite/race", target: 8.5},
	{problem: "suite/drone", target: 26.5},
	{problem: "suite/cstr", target: 0.0153, quick: true},
	{problem: "suite/circle", target: 50},
	{problem: "suite/goal", target: 23},
	{problem: "suite/lost-sales", target: 4.43, quick: true},
	{problem: "suite/encoders", memory: 2, target: 0.0332},

	{problem: "suite/life-cycle", target: -19.57, quick: true},
	{problem: "suite/asset-selling", target: 139.3},
	{problem: "suite/water-filling", target: 4.76, quick: true},
	{problem: "suite/three-echelon", target: 47.9},
	{problem: "suite/replacement", target: 428},
	{problem: "suite/almgren-chriss", target: 1.585e6},
	{problem: "suite/lqg-central-bank", target: 11.8},
	{problem: "suite/reacher", target: -3.5},
	{problem: "polymer", target: 10_200},

	{problem: "suite/ss-inventory", target: 35.4},
	{problem: "suite/pension", target: 328},
	{problem: "suite/cartpole-v1", target: 495},
	{problem: "suite/hopper", target: 1600},
	{problem: "suite/swimmer", target: 100},

	{problem: "faults/free-angle", target: 1.5125},
	{problem: "faults/lost-optimum", target: 0.01},
	{problem: "faults/lot-size", target: 132.3},
	{problem: "faults/starts-empty", target: -3.96},

	{problem: "suite/cstr", features: "affine", target: 0.016},
	{problem: "suite/drone", features: "affine", target: 28.9},
	{problem: "suite/race", features: "affine", target: 4.75},
	{problem: "suite/unstable", features: "affine", target: 2.8e6},
	{problem: "pendulum-v1", features: "quadratic", target: -160},
}

func (r row) name() string {
	if r.features == "" {
		return filepath.Base(r.problem)
	}
	return filepath.Base(r.problem) + "." + r.features
}

func (r row) hasTarget() bool { return !math.IsNaN(r.target) }

// arguments are those of dpgpd that train the row, from the repository's root.
func (r row) arguments() []string {
	path := filepath.FromSlash(r.problem) + ".toml"
	if !filepath.IsAbs(path) {
		path = filepath.Join("examples", path)
	}
	arguments := []string{"train", path}
	if r.features != "" {
		arguments = append(arguments, "--features", r.features)
	}
	if r.memory > 0 {
		arguments = append(arguments, "--memory", strconv.Itoa(r.memory))
	}
	return arguments
}

func choose(all []row, names *regexp.Regexp, quick bool) []row {
	return slices.DeleteFunc(slices.Clone(all), func(r row) bool { return !names.MatchString(r.name()) || quick && !r.quick })
}
