package paper

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/lq"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Sampled is sample-based AD-PGPD. It fills in the defaults of s.
func Sampled(spec *model.Spec, on engine.Backend, s *Settings) (method.Method, error) {
	l, r, err := newSampled("sampled", spec, on, s)
	if err != nil {
		return nil, err
	}
	r.pull, l.actor = 1/s.Eta, proximal(spec.ActionSize, s.Eta, s.Tau)
	return l, nil
}

// PGDual is the paper's baseline: Adam on the policy, with no regularization and no proximal
// term. It fills in the defaults of s.
func PGDual(spec *model.Spec, on engine.Backend, s *Settings) (method.Method, error) {
	l, _, err := newSampled("pgdual", spec, on, s)
	if err != nil {
		return nil, err
	}
	l.actor, l.now.K = adam(spec.ActionSize, s.Eta), s.randomWeights(len(l.now.K))
	return l, nil
}

// sampledBasis returns the policy's features, or says why the method name cannot take the problem.
func sampledBasis(name string, spec *model.Spec, kind string) (*features.Basis, error) {
	if err := checkLinear(name, spec, kind); err != nil {
		return nil, err
	}
	if err := checkDiscounted(name, spec); err != nil {
		return nil, err
	}
	basis, err := features.New(spec, kind)
	if err != nil {
		return nil, err
	}
	return basis, checkCriticSize(name, basis.Size, spec.ActionSize)
}

func newSampled(name string, spec *model.Spec, on engine.Backend, s *Settings) (*loop, *rollouts, error) {
	basis, err := sampledBasis(name, spec, s.Features)
	if err != nil {
		return nil, nil, err
	}
	if err := s.settle(name, basis.Size+spec.ActionSize); err != nil {
		return nil, nil, err
	}
	closed := closedValues(spec, basis, s)
	if closed == nil {
		s.Rollouts = cmp.Or(s.Rollouts, 1000)
	}
	r := &rollouts{Settings: *s, loop: rollout.New(spec, basis), basis: basis, backend: on}
	r.returns.scan = r.loop.Returns()
	r.rows.scan = sampleScan{Loop: r.loop, randomHorizon: s.SGD}.scan()
	r.products.scan = sampleScan{Loop: r.loop, randomHorizon: s.SGD, products: true}.scan()
	l := &loop{
		Settings: *s, spec: spec, prepare: r.place, evaluate: r.evaluate, critic: r.leastSquares,
		law: func(it *iterate) (*feedback.Law, error) { return basis.Law(it.Placement, it.K) },
		now: iterate{K: make([]float64, spec.ActionSize*basis.Size), Placement: basis.Place(nil), Lambda: make([]float64, len(spec.Constraints()))},
	}
	if s.SGD {
		l.critic = r.stochastic
	}
	if closed != nil {
		l.evaluate = closed
	}
	l.looksAhead = closed == nil && on.Info().Name == "cuda" // the CPU gives each call all its threads
	return l, r, nil
}

// closedValues gives V in closed form where that is what rollouts would estimate, and the user has
// asked for none. Otherwise it returns nil.
func closedValues(spec *model.Spec, basis *features.Basis, s *Settings) evaluator {
	if s.Rollouts > 0 || basis.Kind != "linear" && basis.Kind != "affine" {
		return nil
	}
	problem, err := lq.Read(spec)
	if err != nil {
		return nil
	}
	c := &closedForm{Problem: problem, spec: spec}
	if _, stable := c.close(make([]float64, c.Actions)); !stable || !c.horizonIsLong() {
		return nil
	}
	return c.evaluator(*s)
}

// rollouts estimates V and Q by simulation.
type rollouts struct {
	Settings
	loop                    *rollout.Loop
	basis                   *features.Basis
	backend                 engine.Backend
	returns, rows, products lazyKernel
	pull                    float64 // the weight of π(s)ᵀa in the critic's target
}

// lazyKernel compiles its scan when it is first run.
type lazyKernel struct {
	scan   engine.Scan
	kernel engine.Kernel
}

func (k *lazyKernel) load(ctx context.Context, on engine.Backend) (err error) {
	if k.kernel == nil {
		k.kernel, err = rollout.Load(ctx, on, k.scan)
	}
	return err
}

// preload compiles the kernels of the first iteration side by side, which saves a second or two on a GPU.
func (r *rollouts) preload(ctx context.Context) error {
	critic := &r.products
	if r.SGD || r.Samples < monomialCount(r.size()) {
		critic = &r.rows
	}
	var loads errgroup.Group
	if loads.Go(func() error { return critic.load(ctx, r.backend) }); r.Rollouts > 0 {
		loads.Go(func() error { return r.returns.load(ctx, r.backend) })
	}
	return loads.Wait()
}

func (k *lazyKernel) run(ctx context.Context, on engine.Backend, task engine.Task) (engine.Result, error) {
	if err := k.load(ctx, on); err != nil {
		return engine.Result{}, err
	}
	return rollout.RunOne(ctx, k.kernel, task)
}

// place fits the features to the states that the starting policy visits.
func (r *rollouts) place(ctx context.Context, it *iterate) error {
	const lanes = 2048
	if err := r.preload(ctx); err != nil || len(it.Placement) == 0 {
		return err
	}
	task := engine.Task{Stream: r.stream(engine.PurposeSetup, setupPlacement), Lanes: lanes, Params: it.policyParams()}
	visits, steps, err := r.loop.Visits(ctx, r.backend, task)
	if err != nil {
		return err
	}
	it.Placement, it.Steps = r.basis.Place(rollout.Observations(visits)), it.Steps+steps
	return nil
}

// watchRollouts are enough to follow the values between two dual steps, where nothing depends on them.
const watchRollouts = 128

func (r *rollouts) evaluate(ctx context.Context, it *iterate) error {
	lanes := r.Rollouts
	if r.loop.Deterministic() {
		lanes = 1
	} else if !r.dualDue(it) && it.Iterations < r.Iterations {
		lanes = min(lanes, watchRollouts)
	}
	task := engine.Task{Stream: r.stream(engine.PurposeValues, uint32(it.Iterations)), Lanes: lanes, Params: it.policyParams()}
	result, err := r.returns.run(ctx, r.backend, task)
	if err != nil {
		return err
	}
	signals := len(r.loop.Signals)
	if result.Mean[signals] != 0 || !finite(result.Mean) {
		return r.diverged("the states or the signals", it)
	}
	it.Values, it.StdErrs, it.Steps = result.Mean[:signals], result.Variance[:signals], it.Steps+result.Steps
	for i, variance := range it.StdErrs {
		it.StdErrs[i] = math.Sqrt(variance / float64(lanes))
	}
	return nil
}

// sample runs one of the critic's kernels. Its result is finite.
func (r *rollouts) sample(ctx context.Context, kernel *lazyKernel, task engine.Task, it *iterate) (engine.Result, error) {
	task.Params = slices.Concat(it.K, it.Placement, weights(r.loop.Spec, it.Lambda), []float64{r.Tau / 2})
	task.Rows = kernel == &r.rows
	result, err := kernel.run(ctx, r.backend, task)
	if err != nil {
		return result, err
	}
	if result.Mean[0] != 0 || !finite(result.Rows) || slices.ContainsFunc(result.Products, func(p []float64) bool { return !finite(p) }) {
		return result, r.diverged("the critic's samples", it)
	}
	it.Steps += result.Steps + int64(task.Lanes)
	return result, nil
}

func (r *rollouts) criticTask(it *iterate) engine.Task {
	return engine.Task{Stream: r.stream(engine.PurposeCritic, uint32(it.Iterations)), Lanes: r.Samples}
}

// size is the length of z.
func (r *rollouts) size() int { return r.loop.Features + r.loop.ActionSize }

// sampleRows returns each sample's z and Q.
func (r *rollouts) sampleRows(ctx context.Context, task engine.Task, it *iterate) (z *mat.Dense, q []float64, err error) {
	result, err := r.sample(ctx, &r.rows, task, it)
	if err != nil {
		return nil, nil, err
	}
	size := r.size()
	rows := mat.NewDense(task.Lanes, size+2, result.Rows)
	return rows.Slice(0, task.Lanes, 1, size+1).(*mat.Dense), mat.Col(nil, size+1, rows), nil
}

// moment is the mean of ψψᵀ, which only the baseline's step reads.
func (r *rollouts) moment(z *mat.Dense) *mat.Dense {
	if r.pull != 0 {
		return nil
	}
	var moment mat.Dense
	psi := z.Slice(0, r.Samples, 0, r.loop.Features)
	moment.Mul(psi.T(), psi)
	moment.Scale(1/float64(r.Samples), &moment)
	return &moment
}

func (r *rollouts) leastSquares(ctx context.Context, it *iterate) (estimate, error) {
	if r.Samples < monomialCount(r.size()) {
		z, q, err := r.sampleRows(ctx, r.criticTask(it), it)
		if err != nil {
			return estimate{}, err
		}
		k := mat.NewDense(r.loop.ActionSize, r.loop.Features, it.K)
		return detach(ctx, r.Samples > longSolve, func() estimate { return estimate{fitRows(z, q, k, r.pull), r.moment(z)} })
	}
	result, err := r.sample(ctx, &r.products, r.criticTask(it), it)
	if err != nil {
		return estimate{}, err
	}
	moment := mat.NewDense(r.loop.Features, r.loop.Features, result.Products[2])
	moment.Scale(1/float64(r.Samples), moment)
	return detach(ctx, len(result.Products[1]) > longSolve, func() estimate {
		return estimate{fitProducts(result.Products[0], result.Products[1], r.size(), r.ridge()).form, moment}
	})
}

// ridge is 0 but for radial features. They overlap, and some lie where ν has few samples, so a plain
// fit gives them huge weights that cancel on the samples and nowhere else.
func (r *rollouts) ridge() float64 {
	if r.basis.Kind == "rbf" {
		return 1e-3
	}
	return 0
}
