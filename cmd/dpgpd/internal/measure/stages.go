package measure

import (
	"context"
	"errors"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver"
)

// The stages: the parts of training that are timed alone.
const (
	// Rollouts runs whole episodes, drawing their noise, and reduces their values.
	Rollouts = "rollouts"
	// Features draws states and actions, and evaluates a critic φᵀθ on them.
	Features = "features"
	// Critic draws the same, reduces them to ΦᵀΦ and ΦᵀY, and solves for θ.
	Critic = "critic"
	// Iteration is one of the method sampled, with a rollout for each lane of the batch.
	Iteration = "iteration"
	// Gradient runs whole episodes forward and back, and sums the gradient in the policy's weights.
	Gradient = "gradient"
)

var (
	// Stages lists them in the order of the output.
	Stages = []string{Rollouts, Features, Critic, Iteration, Gradient}
	// GridStages are those that the full grid runs unasked.
	GridStages = Stages[:4]
)

// Job is a stage that is compiled and checked.
type Job struct {
	Run       func(ctx context.Context, batch int) (Outcome, error)
	Compiling time.Duration
	// MultiplyAdds counts those of a step's matrix products, in the stage gradient.
	MultiplyAdds int
}

// Outcome is what one run did.
type Outcome struct {
	Steps int64 // at least 1
	Means []float64
	Slope *Slope
}

// Prepare compiles a stage for a backend, and fails if it disagrees with the oracle.
func Prepare(ctx context.Context, problem *envs.Problem, shape Policy, stage string, on backend.Backend) (*Job, error) {
	loop, policy, err := shape.close(model.Of(problem))
	if err != nil {
		return nil, err
	}
	task := engine.Task{Stream: philox.Stream{Purpose: engine.PurposeDisplay}, Params: policy}
	switch stage {
	case Rollouts:
		return prepareScan(ctx, on, loop.Returns(), task, func(r engine.Result, _ int) (Outcome, error) {
			return Outcome{Steps: r.Steps, Means: r.Mean[:len(loop.Signals)]}, nil
		})
	case Gradient:
		return prepareGradient(ctx, on, loop, task)
	}
	if len(loop.Network.Hidden) > 0 || loop.Memory > 0 {
		return nil, fault.Input("the paper's stages take no hidden layers or memory; rollouts and gradient do")
	}
	if stage == Iteration {
		return prepareIteration(ctx, problem, shape, on)
	}
	size := loop.Features + loop.ActionSize
	monomials := size * (size + 1) / 2
	if monomials > model.MaxCriticFeatures {
		return nil, fault.Input("its critic would have %d features, past the limit of %d", monomials, model.MaxCriticFeatures)
	}
	task.Params = slices.Concat(policy, slices.Repeat([]float64{1 / float64(monomials)}, monomials))
	return prepareScan(ctx, on, sampleScan(loop, monomials, stage == Critic), task, func(r engine.Result, batch int) (Outcome, error) {
		if stage == Critic {
			return Outcome{Steps: int64(batch)}, solve(r.Products[0], r.Products[1])
		}
		return Outcome{Steps: int64(batch)}, nil
	})
}

func prepareScan(ctx context.Context, on backend.Backend, scan engine.Scan, task engine.Task, read reader) (*Job, error) {
	job, program, err := load(ctx, on, scan, task, read)
	if err != nil {
		return nil, err
	}
	return job, checkProgram(ctx, on, program, task)
}

type reader func(r engine.Result, batch int) (Outcome, error)

func load(ctx context.Context, on backend.Backend, scan engine.Scan, task engine.Task, read reader) (*Job, *engine.Program, error) {
	start := time.Now()
	program, err := lower.Scan(scan)
	if err != nil {
		return nil, nil, err
	}
	kernel, err := on.Load(ctx, program)
	if err != nil {
		return nil, nil, err
	}
	return &Job{Compiling: time.Since(start), Run: func(ctx context.Context, batch int) (Outcome, error) {
		task.Lanes = batch
		result, err := rollout.RunOne(ctx, kernel, task)
		if err != nil {
			return Outcome{}, err
		}
		return read(result, batch)
	}}, program, nil
}

// sampleScan evaluates the paper's critic features φ on its samples, and takes no step. Its params
// are the policy's and then θ. With fit, the target is φᵀθ.
func sampleScan(loop *rollout.Loop, monomials int, fit bool) engine.Scan {
	return engine.Scan{
		Params:     loop.PolicyParams() + monomials,
		StartDraws: engine.Draws{Uniforms: loop.Sample.Uniforms + loop.Noise.Uniforms, Normals: loop.Sample.Normals + loop.Noise.Normals},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			uniforms, normals := graph.Read(in.Uniforms), graph.Read(in.Normals)
			drawn := graph.Read(loop.Sample.Call(uniforms.Take(loop.Sample.Uniforms), normals.Take(loop.Sample.Normals)))
			move := loop.Decide(in.Params, loop.StateAt(drawn.Take(loop.FullSize)), graph.Of(0), uniforms.Take(loop.Noise.Uniforms), normals.Take(loop.Noise.Normals))
			return graph.Concat(move.Features, drawn.Take(loop.ActionSize)), graph.Of(0)
		},
		Step: func(in engine.Inputs) graph.Expr { return in.Carry },
		Finish: func(in engine.Inputs) engine.Row {
			left, right := graph.Pairs(in.Carry)
			phi := left.Mul(right)
			value := phi.Dot(in.Params.Slice(-monomials, in.Params.Size()))
			if !fit {
				return engine.Row{Stats: value}
			}
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{phi, value}, Products: [][2]int{{0, 0}, {0, 1}}}
		},
	}
}

// solve fits θ, with a ridge so that a batch of any size will do.
func solve(gram, moments []float64) error {
	n := len(moments)
	for i := range n {
		gram[i*n+i] = gram[i*n+i]*(1+1e-8) + 1e-8
	}
	var factor mat.Cholesky
	if !factor.Factorize(mat.NewSymDense(n, gram)) {
		return errors.New("the critic's features are not finite")
	}
	theta := mat.NewVecDense(n, moments)
	if err := factor.SolveVecTo(theta, theta); !errors.As(err, new(mat.Condition)) {
		return err
	}
	return nil
}

// iterationSettings keep the paper's ten rollouts to a sample, and its 100 samples at the least.
func iterationSettings(problem *envs.Problem, shape Policy, batch int) solver.Settings {
	settings := solver.Settings{Method: "sampled", Features: shape.Features, Iterations: 1e9, Rollouts: batch, Samples: max(batch/10, 100)}
	if _, ok := model.Of(problem).Suggested(settings.Method)["eta"]; !ok {
		settings.Eta = 1e-6 // an iteration costs the same at any step size
	}
	return settings
}

func prepareIteration(ctx context.Context, problem *envs.Problem, shape Policy, on backend.Backend) (*Job, error) {
	if err := checkIteration(ctx, problem, shape, on); err != nil {
		return nil, err
	}
	var trainer *solver.Trainer
	var stepsSoFar int64
	return &Job{Run: func(ctx context.Context, batch int) (_ Outcome, err error) {
		if trainer == nil || trainer.Settings().Rollouts != batch || trainer.Done() {
			if trainer, err = solver.NewTrainer(problem, on, iterationSettings(problem, shape, batch)); err != nil {
				return Outcome{}, err
			}
			stepsSoFar = 0
		}
		it, err := trainer.Step(ctx)
		steps := it.EnvSteps - stepsSoFar
		stepsSoFar = it.EnvSteps
		return Outcome{Steps: steps, Means: values(it)}, err
	}}, nil
}

func values(it solver.Iterate) []float64 { return append([]float64{it.Objective}, it.Constraints...) }
