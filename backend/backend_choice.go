package backend

import (
	"fmt"
	"runtime"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/backend/cuda"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// What backend auto assumes. The GPU bundle ends by measuring each on its machine.
const (
	stepsPerThreadSecond = 1e8 // of a small problem
	startSeconds         = 1   // for the driver and a context
	// The kernels of one variant take so long on one thread, and the longest of them so long, for the cards
	// that NVRTC is slowest for. Those before compute capability 10 take a third of that.
	compileSeconds, longestCompile = 10, 2
)

// Choose opens what the name auto stands for. If that is the CPU on a machine with NVIDIA's driver,
// passedOver says why; otherwise it is empty.
func Choose(options Options) (b Backend, passedOver string, err error) {
	b, passedOver, err = choose(options, cuda.Open)
	if passedOver != "" && !cuda.HasDriver() {
		passedOver = ""
	}
	return b, passedOver, err
}

func choose(options Options, openGPU func(int, engine.Options) (engine.Backend, error)) (b Backend, passedOver string, err error) {
	o, err := options.settle()
	if err != nil {
		return nil, "", err
	}
	threads := float64(min(o.Threads, runtime.NumCPU()))
	onCPU := options.Steps / (stepsPerThreadSecond * threads)
	beforeGPU := startSeconds + max(compileSeconds*float64(max(options.Variants, 1))/threads, longestCompile)
	if options.Steps > 0 && onCPU < beforeGPU {
		passedOver = fmt.Sprintf("the CPU should finish within the %.0f s that a GPU would need to start and compile", beforeGPU)
	} else if b, err = openGPU(0, o); err == nil {
		return b, "", nil
	} else {
		passedOver = err.Error()
	}
	b, err = cpu.Open("", o)
	return b, passedOver, err
}
