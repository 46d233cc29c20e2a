package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// roundsFolder holds the work of train --simulator: a file for each measurement, and a run for each
// further training. The rounds follow from these alone, so a resumed run replays them.
const roundsFolder = "rounds"

// Simulation marks a run that a simulator judges. The command is never stored, so that no file can run one.
type Simulation struct {
	// Episodes bounds those of all calls together. 0 takes the default.
	Episodes int `json:"episodes,omitempty"`
	// Learns holds if the model is fitted to the simulator's logs. Steps then bounds theirs, and 0 takes the default.
	Learns bool `json:"learns,omitempty"`
	Steps  int  `json:"steps,omitempty"`
}

// movedBound replaces a constraint's, in a round's run.
type movedBound struct {
	Bound  float64 `json:"bound"`
	Within float64 `json:"within,omitempty"`
}

// IsRound holds for the run of a round. Its verdict is on moved bounds, so its policy is stored with none.
func (r *Run) IsRound() bool { return r.moved != nil }

// measurement is the content of a round's file.
type measurement struct {
	Format   int         `json:"format"`
	Episodes [][]float64 `json:"episodes"`
}

// calibrate takes the policy that was trained on the model through the simulator's rounds.
func (s *session) calibrate(ctx context.Context, trained *solver.Result) (*solver.Result, error) {
	dir := s.run.Path(roundsFolder)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, cannotWrite(s.run.Dir, err)
	}
	atomicfile.Tidy(dir)
	// Only a round's measurement is kept. The certificate always comes from the command of this sitting.
	var path string
	var last measurement
	var saveErr error
	return solver.Calibration{
		Episodes: s.run.Simulation.Episodes,
		Simulator: func(ctx context.Context, p *policy.Policy, episodes int, seed int32) (_ [][]float64, err error) {
			path, last = filepath.Join(dir, fmt.Sprintf("episodes-%d-%.12s.json", seed, Digest(p))), measurement{}
			if ReadJSON(path, format, &last) != nil || len(last.Episodes) != episodes {
				s.note("running %d episodes on the simulator", episodes)
				last.Format = format
				last.Episodes, err = s.Simulator(ctx, p, episodes, seed)
			}
			return last.Episodes, errors.Join(err, saveErr)
		},
		Measured: func(round int, r *solver.Result) {
			saveErr = WriteJSON(path, last)
			var values []string
			for i, c := range r.Constraints {
				values = append(values, fmt.Sprintf("%s is %.5g on the simulator and %.5g on the model", c.Name, c.Mean, r.Model.Constraints[i].Mean))
			}
			s.note("round %d: %s", round, strings.Join(values, "; "))
		},
		Retrain: func(ctx context.Context, round int, moved *envs.Problem, settings solver.Settings) (*solver.Result, error) {
			return s.retrain(ctx, round, model.Of(moved), settings.Init)
		},
	}.Run(ctx, s.run.problem, s.backend, s.run.Settings, trained)
}

func (s *session) retrain(ctx context.Context, round int, spec *model.Spec, from *policy.Policy) (*solver.Result, error) {
	var moved []movedBound
	for _, c := range spec.Constraints() {
		moved = append(moved, movedBound{c.Bound, c.Within})
	}
	settings := s.run.Given
	settings.Init = from
	// The name ties the round to what came before, which a change of backend or a time limit can alter.
	name := fmt.Sprintf("%d-%.8s", round, digest(fmt.Append(nil, moved, Digest(from))))
	r, err := Ensure(filepath.Join(s.run.Path(roundsFolder), name), s.run.Source, settings)
	if err != nil {
		return nil, err
	}
	r.moved, r.problem = moved, nil
	options := Options{BackendChoice: s.BackendChoice, CheckpointGap: s.CheckpointGap, NoReport: true}
	if s.TensorBoard != "" {
		options.TensorBoard = filepath.Join(s.TensorBoard, fmt.Sprint("round-", round))
	}
	result, err := r.Train(ctx, s.backend, options)
	if err == nil && result.Policy == nil {
		result.Policy, err = r.Policy()
	}
	return result, err
}
