package solver

import (
	"cmp"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
	"github.com/dpgpd/dpgpd/solver/internal/auto"
	"github.com/dpgpd/dpgpd/solver/internal/method"
	"github.com/dpgpd/dpgpd/solver/internal/paper"
)

var methodNames = []string{"auto", "sampled", "approx", "exact", "pgdual", "riccati"}

// newMethod makes the method that the settings name, and fills in its defaults.
func (t *Trainer) newMethod() (method.Method, error) {
	spec, err := strict.Start(t.spec)
	if err != nil {
		return nil, err
	}
	on, s := t.backend, &t.settings
	if s.Init != nil && s.Method != "auto" {
		return nil, fault.Input("the method %s cannot start from a given policy; use the method auto", s.Method)
	}
	if spec.Clock != nil && *spec.Clock && s.Method != "auto" {
		return nil, fault.Input("the method %s cannot give a policy a clock; use the method auto", s.Method)
	}
	switch t.searched = spec; s.Method {
	case "auto":
		return t.newAuto(spec)
	case "sampled":
		return newPaperMethod(paper.Sampled, spec, on, s)
	case "approx":
		return newPaperMethod(paper.Approx, spec, on, s)
	case "exact":
		return newPaperMethod(paper.Exact, spec, on, s)
	case "pgdual":
		return newPaperMethod(paper.PGDual, spec, on, s)
	case "riccati":
		return newPaperMethod(paper.Riccati, spec, on, s)
	default:
		return nil, fault.Unknown("method", s.Method, methodNames)
	}
}

func (t *Trainer) newAuto(spec *model.Spec) (method.Method, error) {
	s := &t.settings
	if s.Init != nil && feedback.Of(s.Init) == nil {
		return nil, fault.Input("the policy to start from is empty")
	}
	start, err := features.KeptTo(spec, feedback.Of(s.Init))
	if err != nil {
		return nil, err
	}
	listed := cmp.Or(s.Features, spec.FeatureKind) == "list"
	if t.searched, err = spec.KeepingIntegrators(listed); err == nil && t.searched != spec {
		start, err = features.KeepingIntegrators(spec, start, listed)
	}
	if err != nil {
		return nil, err
	}
	return auto.New(t.searched, t.backend, auto.Config{
		Seed: *s.Seed, Features: s.Features, Init: start,
		Iterations: s.Iterations, MaxSteps: s.MaxSteps, Episodes: s.Episodes, Width: s.Width, TimeLimit: s.TimeLimit, Elapsed: t.soFar,
	})
}

// Applicability says whether a method can take a problem.
type Applicability struct {
	Method string
	// Err says why it cannot, and is nil if it can.
	Err error
}

// Methods lists every method, and says which of them the problem's form suits. A method that
// suits it may still need a setting, such as eta.
func Methods(problem *envs.Problem) []Applicability {
	spec := model.Of(problem)
	list := make([]Applicability, len(methodNames))
	for i, name := range methodNames {
		switch list[i].Method = name; {
		case spec == nil:
			list[i].Err = fault.Input("a problem from package envs is needed")
		case name != "auto":
			list[i].Err = checkPaperMethod(name, spec)
		}
	}
	return list
}

// checkPaperMethod shapes the policy as NewTrainer does.
func checkPaperMethod(name string, spec *model.Spec) error {
	s, err := Settings{Method: name}.withSuggestions(spec)
	if err != nil {
		return err
	}
	if spec, err = s.shape(spec); err != nil {
		return err
	}
	return paper.Check(name, spec, s.Features)
}

// newPaperMethod hands the settings to one of the paper's methods, and takes back the defaults
// that it reads.
func newPaperMethod(construct func(*model.Spec, backend.Backend, *paper.Settings) (method.Method, error), spec *model.Spec, on backend.Backend, s *Settings) (method.Method, error) {
	p := paper.Settings{
		Seed: *s.Seed, Features: s.Features, Iterations: s.Iterations, Eta: s.Eta, LambdaMax: s.LambdaMax, SGD: s.Critic == "sgd",
		Samples: s.Samples, Rollouts: s.Rollouts, DualEta: s.DualEta, DualEvery: s.DualEvery,
	}
	if s.Tau != nil {
		p.Tau = *s.Tau
	} else if s.Method != "riccati" {
		p.Tau = 0.01
	}
	m, err := construct(spec, on, &p)
	if err != nil {
		return nil, err
	}
	s.Iterations, s.Tau = p.Iterations, &p.Tau
	switch s.Method {
	case "approx":
		s.Samples = p.Samples
	case "pgdual":
		s.DualEta, s.DualEvery = p.DualEta, p.DualEvery
		fallthrough
	case "sampled":
		s.Critic, s.Samples, s.Rollouts = cmp.Or(s.Critic, "lstsq"), p.Samples, p.Rollouts
	}
	return m, nil
}
