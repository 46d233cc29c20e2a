//go:build gpu

package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const gradientHeading = "| problem | hidden | shared KiB | sm_80: instructions | registers | multiply-adds | sm_90: instructions | registers | multiply-adds |\n" +
	"|---|---|--:|--:|--:|--:|--:|--:|--:|"

// reportGradients checks and prints the gradient kernels of a problem file, for two sizes of network.
func reportGradients(path string) error {
	problem, err := envs.ReadFile(path, nil)
	if err != nil {
		return err
	}
	spec := model.Of(problem)
	basis, err := features.New(spec, "neural")
	if err != nil {
		return err
	}
	for _, width := range []int{32, 64} {
		basis.Hidden = []int{width, width}
		p, err := lower.Scan(rollout.New(spec, basis).Gradient())
		if err != nil {
			return err
		}
		usages, err := check(p, engine.Float32)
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
