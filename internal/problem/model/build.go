package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// stepRoles is what the dynamics and the signals may read.
var stepRoles = []Role{RoleState, RoleEpisodeNoise, RoleAction, RoleNoise, roleTime}

// Build checks the draft and returns its problem. Every error is an *Error.
func (d *Draft) Build() (*Spec, error) {
	if err := CheckTitle(d.Name); err != nil {
		return nil, &Error{Place{Key: "name"}, err}
	}
	s := &Spec{Name: d.Name, Definitions: d.Definitions, Data: d.Data, Settings: map[string]map[string]any{}}
	for method, settings := range d.Settings {
		s.Settings[method] = maps.Clone(settings)
	}
	defer d.dropLines()
	for _, settle := range []func(*Spec) error{
		d.settleTime, d.settleFitted, d.settleVariables, d.settleAlgebraics, d.settleDelays, d.settleObservation, d.settlePolicyStates, d.settleChoices, d.settleBounds,
		d.settleRests, d.settleDraws, d.settleDynamics, d.settleScore, d.settleBase, d.settleFeatures, d.settleNetwork, d.settleIndexes, d.settleRunsOn, d.settleMotion, d.settleHolds,
		d.settleLines,
	} {
		if err := settle(s); err != nil {
			return nil, err
		}
	}
	if err := d.refuseSlips(s); err != nil {
		return nil, err
	}
	return s, nil
}

// spread binds the entries to consecutive parts of a vector.
func spread(b graph.Binding, entries []*Entry, vector graph.Expr) {
	cursor := graph.Read(vector)
	for _, e := range entries {
		b.Bind(e.Value, cursor.Take(e.Size))
	}
}

// fullState lists the entries that make up x.
func (d *Draft) fullState() []*Entry {
	return append(d.withRole(RoleState), d.withRole(RoleEpisodeNoise)...)
}

// stepFunc is value as a function of (x, a, w, t).
func (d *Draft) stepFunc(s *Spec, value graph.Expr) (*graph.Func, error) {
	return graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b := graph.Binding{}
		b.Bind(d.time, args[3])
		spread(b, d.fullState(), args[0])
		d.bindActions(b, args[1])
		spread(b, d.withRole(RoleNoise), args[2])
		return b.Rebuild(value)
	}, s.FullSize, s.ActionSize, s.NoiseSize, 1)
}

// maxLowered has room beside MaxInstructions for constants and dead code.
const maxLowered = 5 * MaxInstructions

// measure counts the operations of a compiled function, and refuses more than MaxInstructions.
func measure(f *graph.Func) (operations int, err error) {
	p, err := lower.FuncWithin(f, maxLowered)
	if err == nil {
		for in := range p.All {
			operations += min(in.Op.Arity(), 1)
		}
	}
	if operations > MaxInstructions || errors.Is(err, graph.ErrTooLarge) {
		err = errProgramTooLarge
	}
	return operations, err
}

var errProgramTooLarge = fmt.Errorf("the compiled program is %w: the limit is %d scalar operations", graph.ErrTooLarge, MaxInstructions)

func (d *Draft) settleScore(s *Spec) error {
	values, err := d.settleSignals(s)
	if err != nil {
		return err
	}
	if s.Score, err = d.stepFunc(s, graph.Concat(values...)); err == nil {
		_, err = measure(s.Score)
	}
	if err != nil {
		return Place{}.errorf("the objective and the constraints: %w", err)
	}
	return nil
}

func (d *Draft) settleObservation(s *Spec) error {
	at := Place{Table: "policy", Key: "observe"}
	s.Observed = d.Observe != nil || d.fitted != nil || d.lines != nil
	var obs graph.Expr
	var err error
	if s.Observations, obs, err = checkList(at, d.observed(), MaxObservations, func(x graph.Expr) (graph.Expr, error) {
		return d.check(at, x, 0, RoleState, RoleEpisodeNoise, RoleNoise, roleTime)
	}); err != nil {
		return err
	}
	s.ObsSize = obs.Size()
	withAction, err := d.stepFunc(s, d.sensed(obs))
	if err == nil {
		_, err = measure(withAction)
	}
	if err == nil {
		s.Observe, err = graph.Sketch(func(args ...graph.Expr) graph.Expr {
			return withAction.Call(args[0], graph.Zeros(s.ActionSize), args[1], args[2])
		}, s.FullSize, s.NoiseSize, 1)
	}
	if err != nil {
		return at.errorf("%w", err)
	}
	return nil
}

// checkList joins a list of vectors.
func checkList(at Place, list []Named, limit int, check func(graph.Expr) (graph.Expr, error)) (names []Variable, joined graph.Expr, err error) {
	var values []graph.Expr
	size := 0
	for _, item := range list {
		value, err := check(item.Value)
		if err != nil {
			return nil, value, err
		}
		if size += value.Size(); size > limit {
			return nil, value, at.errorf("too many elements: the limit is %d", limit)
		}
		names, values = append(names, Variable{item.Name, value.Size()}), append(values, value)
	}
	if size == 0 {
		return nil, joined, at.errorf("the list is empty")
	}
	return names, graph.Concat(values...), nil
}

func (d *Draft) settleFeatures(s *Spec) error {
	at := Place{Table: "policy", Key: "features"}
	if d.FeatureList == nil {
		if s.FeatureKind = d.FeatureKind; s.FeatureKind == "" {
			s.FeatureKind = "auto"
		}
		if !slices.Contains(FeatureKinds, s.FeatureKind) {
			return &Error{at, fault.Unknown("kind of features", s.FeatureKind, FeatureKinds)}
		}
		return nil
	}
	names, features, err := checkList(at, d.FeatureList(d.Obs()), MaxFeatures, func(x graph.Expr) (graph.Expr, error) { return d.checkSeen(s, at, x, 0) })
	if err != nil {
		return err
	}
	s.FeatureKind, s.FeatureNames = "list", ElementNames(names)
	s.FeatureList, err = d.seenFunc(s, at, features)
	return err
}
