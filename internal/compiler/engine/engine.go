// Package engine is the contract between the methods and the backends.
//
// A method describes a batch of rollouts as a Program, and a backend runs it. No backend knows a
// problem or a method.
package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// ErrUnavailable matches the error of a backend that cannot run on this machine.
var ErrUnavailable = errors.New("backend unavailable")

// Precision is the floating-point type of the rollouts. Sums across lanes are always float64.
type Precision string

// The precisions, as users type them.
const (
	Float32 Precision = "f32"
	Float64 Precision = "f64"
)

// Options configure a backend. Those that reach one have a precision and threads.
type Options struct {
	Precision Precision
	Threads   int
	Chosen    bool // see Info
}

// Info describes an open backend.
type Info struct {
	Name      string // cpu, cuda or tape
	Device    string // the instruction set or the card
	Precision Precision
	Threads   int
	// Chosen holds if the user asked for Precision, so that training must keep to it.
	Chosen bool
	// Compiling is for how long so far a slow compiler has been at work. It is 0 for a backend that has none.
	Compiling time.Duration
}

// Backend compiles programs. It and its kernels are safe for concurrent use.
type Backend interface {
	Info() Info
	// Load returns the program's kernel, compiling it only for a Key that it has not seen.
	Load(ctx context.Context, p *Program) (Kernel, error)
	// Close releases the backend and all its kernels.
	Close() error
}

// Kernel is a loaded Program.
type Kernel interface {
	// Run returns one Result per task. A result's bits depend on its task and the backend's
	// path alone: not on the other tasks, the thread count or the order of work. Memory grows
	// with the root of the steps at most, and with the lanes only if Rows is set.
	// Once ctx is done, Run returns
	// its error within a fraction of a second.
	Run(ctx context.Context, tasks []Task) ([]Result, error)
}

// MaxLanes keeps a lane's number exact in float32.
const MaxLanes = 1 << 24

// Task is one batch, such as one policy on one seed.
type Task struct {
	philox.Stream
	Lanes  int
	Params []float64 // rounded to the backend's precision
	Rows   bool      // return every lane's row
	// Descent is nil for a single batch.
	Descent *Descent
}

// Result summarizes a task's rows. It belongs to the caller. NaN and infinity spread into it.
type Result struct {
	// Mean and Variance cover the first Program.Stats elements. Variance divides by Lanes - 1,
	// is 0 for one lane, and stays accurate where the mean dwarfs the spread.
	Mean, Variance []float64
	// Products are row-major sums, not means, multiplied and added in float64.
	Products [][]float64
	// Rows holds Lanes rows of Program.Width elements, if the task asked.
	Rows []float64
	// Steps is the sum of the lanes' step counts.
	Steps int64

	// A program with a Reverse also gives Gradient, the derivative of the loss in each param that is a
	// weight of a network in Step (0 for the others), and Notes. Both are sums over the lanes but for
	// the Lost ones.
	Gradient, Notes []float64
	Lost            int
	// Memory is what a Descent keeps.
	Memory []float64
}

// Check reports the first task that the program cannot run.
func (p *Program) Check(tasks []Task) error {
	for i, task := range tasks {
		if task.Lanes < 1 || task.Lanes > MaxLanes {
			return fmt.Errorf("task %d has %d lanes; it takes 1 to %d", i, task.Lanes, MaxLanes)
		}
		if len(task.Params) != p.Params() {
			return fmt.Errorf("task %d has %d params; the program takes %d", i, len(task.Params), p.Params())
		}
		if task.Descent != nil {
			if err := p.checkDescent(task); err != nil {
				return fmt.Errorf("task %d: %w", i, err)
			}
		}
	}
	return nil
}

// Purposes keep apart the noise of different jobs on one seed. Their values are frozen.
const (
	PurposeValues      uint32 = iota // the returns of a policy in training
	PurposeCritic                    // a critic's samples
	PurposeTrial                     // the test of a proposed step
	PurposeSetup                     // scales, centres and starting policies
	PurposeCertificate               // judging a trained policy; training never draws from it
	PurposeEval                      // later evaluations
	PurposeDisplay                   // sample trajectories, checks and benchmarks
)
