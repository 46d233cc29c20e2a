//go:build gpu

package main

import (
	"math"
	"strings"
	"testing"
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// The call passes structs both ways, and the sine of a large angle takes libdevice's slow path.
const mathSource = `
struct Pair { double x; float y; };
__constant__ float scales[2] = {1, 0.5};
__device__ __noinline__ Pair sines(Pair p) { return {sin(p.x), sinf(p.y)}; }

extern "C" __global__ void k(double *row) {
  const double x = row[0];
  const float y = x;
  const Pair p = sines({x, y});
  const double values[] = {p.x, cos(x), log(x), pow(x, 0.3), atan2(x, 3.), tanh(x), exp(-x), scales[x > 1],
                           p.y, cosf(y), logf(y), powf(y, 0.25f), atan2f(y, 3), tanhf(y), expf(-y), sqrtf(y)};
  for (int i = 0; i < 16; i++) row[i] = values[i];
}`

func TestLibdeviceAgreesWithGo(t *testing.T) {
	compiler, err := nvrtc.Open(13, 95) // no such card, so PTX
	if err != nil {
		testtool.Missing(t, "scripts/with-cuda: "+err.Error())
	}
	module, err := compiler.Compile(mathSource)
	if err != nil {
		t.Fatal(err)
	}
	k := build(t, strings.TrimRight(string(module), "\x00"))
	for x, scale := range map[float64]float64{0.375: 1, 7.25: 0.5, 0x1.8p40: 0.5, 0x1.234p100: 0.5} {
		got := [16]float64{x}
		k.run(unsafe.Pointer(&got))
		for i, want := range []float64{
			math.Sin(x), math.Cos(x), math.Log(x), math.Pow(x, 0.3), math.Atan2(x, 3), math.Tanh(x), math.Exp(-x), scale,
			math.Sin(x), math.Cos(x), math.Log(x), math.Pow(x, 0.25), math.Atan2(x, 3), math.Tanh(x), math.Exp(-x), math.Sqrt(x),
		} {
			tolerance := [...]float64{1e-14, 3e-7}[i/8]
			if !(math.Abs(got[i]-want) <= tolerance*math.Abs(want)) {
				t.Errorf("value %d of %v is %v, want %v", i, x, got[i], want)
			}
		}
	}
}
