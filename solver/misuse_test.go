package solver_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

func steppedTrainer(t *testing.T, problem *envs.Problem) *solver.Trainer {
	t.Helper()
	trainer, err := solver.NewTrainer(problem, defaultCPU(t), solver.Settings{})
	if err == nil {
		_, err = trainer.Step(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return trainer
}

func TestRestoreRefusesAnotherProblemsCheckpoint(t *testing.T) {
	const own = `value = "u + w", at_most = 4`
	checkpoint, err := steppedTrainer(t, oneStep(t, own)).Checkpoint()
	if err = errors.Join(err, steppedTrainer(t, oneStep(t, own)).Restore(checkpoint)); err != nil {
		t.Fatal(err)
	}
	for _, other := range []string{`value = "u + w", at_most = 5`, `value = "2*u + w", at_most = 4`} {
		if err := steppedTrainer(t, oneStep(t, other)).Restore(checkpoint); !errors.Is(err, solver.ErrInput) || !strings.Contains(err.Error(), "another problem") {
			t.Errorf("%s: got %v", other, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestMissingArgumentsAreBadInput(t *testing.T) {
	problem, on, ctx := oneStep(t, `value = "u + w", at_most = 4`), defaultCPU(t), t.Context()
	trainer, settings := steppedTrainer(t, problem), solver.Settings{}
	p, err := trainer.Policy()
	if err != nil {
		t.Fatal(err)
	}
	var none context.Context
	silent := solver.Simulator(func(context.Context, *policy.Policy, int, int32) ([][]float64, error) { return nil, nil })
	calls := []error{
		errorOf(trainer.Step(none)), errorOf(trainer.Finish(none)),
		errorOf(solver.Train(none, problem, on, settings)), errorOf(solver.Train(ctx, &envs.Problem{}, on, settings)), errorOf(solver.Train(ctx, problem, nil, settings)),
		errorOf(solver.Train(ctx, problem, on, solver.Settings{Init: &policy.Policy{}})),
		errorOf(solver.Evaluate(none, problem, on, p, settings)), errorOf(solver.Evaluate(ctx, problem, on, nil, settings)), errorOf(solver.Evaluate(ctx, nil, on, p, settings)),
		errorOf(solver.EvaluateTable(nil, nil)), errorOf(solver.EvaluateTable(problem, nil)), errorOf(solver.EvaluateTable(problem, [][]float64{{1}})),
		errorOf(solver.Simulator(nil).Evaluate(ctx, problem, p, settings)), errorOf(silent.Evaluate(none, problem, p, settings)), errorOf(silent.Evaluate(ctx, problem, p, settings)),
		errorOf(solver.Calibration{}.Run(ctx, problem, on, settings, nil)), errorOf(solver.Calibration{Simulator: silent}.Run(ctx, problem, on, settings, &solver.Result{})),
		p.Export(nil, "c", ""), p.ExportFloat32(nil, "onnx", ""),
	}
	for _, zero := range []*solver.Trainer{nil, {}} {
		calls = append(calls, errorOf(zero.Step(ctx)), errorOf(zero.Finish(ctx)), errorOf(zero.Policy()), errorOf(zero.Checkpoint()), zero.Restore(nil))
		if !zero.Done() || zero.Settings().Method != "" {
			t.Error("a zero Trainer has something to do")
		}
	}
	for i, err := range calls {
		if !errors.Is(err, solver.ErrInput) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
}
