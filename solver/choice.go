package solver

import (
	"reflect"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Kind is all of a policy but its weights.
type Kind struct {
	// Features is linear, affine, quadratic, rbf, list, or neural for affine ones under hidden layers.
	Features string `json:"features"`
	Hidden   []int  `json:"hidden"`
	Memory   int    `json:"memory"`
	Clock    bool   `json:"clock"`
}

// Choice is the kind of a trained policy.
type Choice struct {
	Kind
	// Compared holds the best of each kind that auto tried, if it tried several. The first won, and was saved with any parts that were asked for.
	Compared []Contender `json:"compared,omitempty"`
}

// Contender is the best policy of a kind.
type Contender struct {
	Kind
	// Objective is on the same episodes for all, and before the last move inside the bounds.
	Objective Number `json:"objective"`
	// NearBudgets holds if it kept every budget, or nearly.
	NearBudgets bool `json:"near_budgets"`
}

func kindOf(l *feedback.Law) Kind {
	k := Kind{l.FeatureKind, append([]int{}, l.Hidden...), l.Memory, slices.Contains(l.States, model.ClockName)}
	if k.Features == "affine" && len(k.Hidden) > 0 {
		k.Features = "neural"
	}
	return k
}

func newChoice(l *feedback.Law, compared []method.Kind) *Choice {
	c := &Choice{Kind: kindOf(l)}
	for i := 0; i < len(compared) && len(compared) > 1; i++ {
		// The user's own policy may be of a kind that is listed.
		if kind := kindOf(compared[i].Law); !slices.ContainsFunc(c.Compared, func(other Contender) bool { return reflect.DeepEqual(other.Kind, kind) }) {
			c.Compared = append(c.Compared, Contender{kind, Number(compared[i].Objective), compared[i].NearBudgets})
		}
	}
	return c
}
