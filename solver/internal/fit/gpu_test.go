//go:build gpu

package fit

import "testing"

func TestGradientsOnAGPU(t *testing.T) { checkGradients(t, "cuda") }
