package auto

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

// plant is a problem file with one state x, one action u, and standard normal noise w if next names it.
type plant struct {
	horizon       int
	init, next    string
	action        string // its keys
	minimize, and string // and follows the objective's value: its further keys, then other tables
	noisy         bool
}

func (p plant) text() string {
	text := fmt.Sprintf("discount = 1\nhorizon = %d\n[[state]]\nname = 'x'\ninit = '%s'\nnext = '%s'\n[[action]]\nname = 'u'\n%s\n[objective]\nminimize = '%s'\n%s\n",
		p.horizon, p.init, p.next, p.action, p.minimize, p.and)
	if p.noisy {
		text += "[[noise]]\nname = 'w'\ndraw = 'normal(0, 1)'\n"
	}
	return text
}

const unitBox = "min = -1\nmax = 1"

func budget(value, over string, bound float64) string {
	return fmt.Sprintf("[[constraint]]\nname = 'budget'\nvalue = '%s'\nover = '%s'\nat_most = %v\n", value, over, bound)
}

func (p plant) auto(t *testing.T, config Config) *Auto {
	on := must(backend.Open("cpu", backend.Options{}))
	t.Cleanup(func() { on.Close() })
	a, _, err := New(model.Of(must(envs.Parse("plant.toml", []byte(p.text()), nil))), on, config)
	check(err)
	return a
}

// surveyed is a search just past its survey.
func (p plant) surveyed(t *testing.T, config Config) *search {
	a := p.auto(t, config)
	check(a.Step(t.Context()))
	return a.begin()
}

// at moves a search to the last stage of a kind.
func (s *search) at(kind stageKind) *search {
	for i, stage := range s.plan {
		if stage.kind == kind {
			s.Stage = i
		}
	}
	return s
}

// affine is the policy u = gain × x + offset.
func affine(gain, offset float64) Candidate {
	return Candidate{Family: probing, Weights: []float64{gain, offset}}
}

// climbing is a search whose climb is at a policy, and which knows only some others.
func (p plant) climbing(t *testing.T, own Candidate, known ...Candidate) *search {
	s := p.surveyed(t, Config{MaxSteps: 1e8}).at(aiming)
	s.Known = slices.Clone(known)
	check(s.openClimb(t.Context(), []Candidate{own}, 10))
	return s
}

// shaped gives a plant hidden layers.
func (p plant) shaped(keys string) plant {
	p.and += "[policy]\n" + keys + "\n"
	return p
}
