//go:build gpu

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver"
)

const gradientHeading = "| problem | hidden | shared KiB | sm_80: instructions | registers | multiply-adds | sm_90: instructions | registers | multiply-adds |\n" +
	"|---|---|--:|--:|--:|--:|--:|--:|--:|"

// trainsHiddenLayers holds for the gradient of a network that is more than one matrix.
func trainsHiddenLayers(p *engine.Program) bool {
	return p.Reverse != nil && slices.ContainsFunc(p.Step.Code, func(in lane.Instr) bool { return in.Call != nil && len(in.Call.Hidden) > 0 })
}

// reportGradients checks and prints the gradient kernels that auto runs on a problem file, for two sizes of network.
func reportGradients(ctx context.Context, path string) error {
	problem, err := envs.ReadFile(path, nil)
	if err != nil {
		return err
	}
	for _, width := range []int{32, 64} {
		settings := solver.Settings{Method: "auto", Features: "neural", Hidden: fmt.Sprint(width, ",", width), MaxSteps: 1e8}
		programs, err := programsOf(ctx, problem, settings, trainsHiddenLayers)
		if err != nil {
			return err
		}
		found := slices.IndexFunc(programs, trainsHiddenLayers)
		if found < 0 {
			return fmt.Errorf("auto took no gradient of 2 layers of %d", width)
		}
		p := programs[found]
		usages, err := measure(p)
		if err != nil {
			return fmt.Errorf("2 layers of %d: %w", width, err)
		}
		fmt.Printf("| `%s` | %[2]d,%[2]d | %d |", strings.TrimSuffix(filepath.Base(path), ".toml"), width, layoutOf(p, engine.Float32).SharedBytes>>10)
		for _, u := range usages {
			fmt.Printf(" %d | %d | %.0f%% |", u.length, u.registers, 100*u.multiplyAdds)
		}
		fmt.Println()
	}
	return nil
}
