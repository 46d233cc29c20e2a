// Package feedback holds a feedback law: the data behind a policy.Policy. It links no gorgonia.
package feedback

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// MemoryLimit keeps each number of a policy's learned memory within ± itself, whatever the inputs.
const MemoryLimit = 16.0

// Law is a policy as a function. It is immutable once built.
//
//	seen = the input, and then the states
//	learned, scores, remembered = Network(Features(seen), memory)
//	action = clip(Choices(learned + Base(seen), scores), Limits(seen))
//	next states, next memory = Advance(seen, action), clip(remembered, ±MemoryLimit)
//
// The states start at Initial, and the memory at 0.
type Law struct {
	Problem         string
	Inputs, Actions []string // one name per element, such as "p[0]"
	Definitions     []string // "name = formula", for what the inputs' names read
	FeatureKind     string   // linear, affine, quadratic, rbf or list
	FeatureNames    []string
	Features        *lane.Program
	Hidden          []int
	Memory          int
	Weights         []float64 // of the Network
	Min, Max        []float64 // infinite where an action has no constant bound
	Choices         Choices

	// These are the user's own part of the controller. A program is nil where there is none.
	States        []string
	Initial       []float64
	Base, Advance *lane.Program
	// Limits gives each action's min and then each max, all between Min and Max.
	Limits *lane.Program

	// The rest is never stored.

	// NoSafeAction makes Safe give NaN.
	NoSafeAction bool

	// These serve the check of a float32 export.

	// OperandBits, unless 0, is what a rollout rounds the network's units to. Step does not read it.
	OperandBits int
	// HoldsIn names the arithmetics that were judged to leave no budget worse, and FailsIn the others judged.
	HoldsIn, FailsIn []string
}

// Network maps the features and the memory to the actions, their choices' scores and the next memory.
func (l *Law) Network() lane.Network {
	return lane.Network{Inputs: len(l.Features.Outputs) + l.Memory, Hidden: l.Hidden, Outputs: l.Deciding() + l.Memory}
}

// Deciding counts the network's outputs that make the action.
func (l *Law) Deciding() int { return len(l.Actions) + l.Choices.Scores() }

// Linear reports whether the action, before its clip, is one matrix times the features of the input.
func (l *Law) Linear() bool {
	return len(l.Hidden) == 0 && l.Kept() == 0 && l.Base == nil && l.Choices == nil
}

// Rows returns each action's weights, on the features, the memory and the hidden units. It does not copy them.
func (l *Law) Rows() [][]float64 { return l.RowsOf(l.Network().Last())[:len(l.Actions)] }

// RowsOf returns the rows of some layers, without copying them. A hidden layer's end in their biases.
func (l *Law) RowsOf(layers ...lane.Layer) (rows [][]float64) {
	for _, layer := range layers {
		for i := range layer.Rows {
			rows = append(rows, layer.Row(l.Weights, i))
		}
	}
	return rows
}

// BoundsVary reports whether an action's min or max reads what the policy sees, when the action is decided.
func (l *Law) BoundsVary(action int) bool {
	varies := func(output int) bool { return l.Limits.Code[l.firstLimit(output)].Op != lane.Const }
	return l.Limits != nil && (varies(action) || varies(len(l.Actions)+action))
}

// firstLimit finds an output of Limits as it is at the first step. That of a Held action selects between its state and this.
func (l *Law) firstLimit(output int) lane.Ref {
	out := l.Limits.Outputs[output]
	if in := l.Limits.Code[out]; in.Op == lane.Select && l.Choices.At(output%len(l.Actions)).Held {
		return in.Args[2]
	}
	return out
}

// Programs lists those that the law has.
func (l *Law) Programs() []*lane.Program {
	return slices.DeleteFunc([]*lane.Program{l.Features, l.Base, l.Limits, l.Advance}, func(p *lane.Program) bool { return p == nil })
}

// Tables lists the distinct tables that the law reads.
func (l *Law) Tables() (tables []*lane.Table) {
	for _, p := range l.Programs() {
		for _, in := range p.Code {
			if in.Table != nil && TableNumber(tables, in.Table) < 0 {
				tables = append(tables, in.Table)
			}
		}
	}
	return tables
}

// TableNumber is the place in a list of a table with the same values, or -1.
func TableNumber(tables []*lane.Table, table *lane.Table) int {
	return slices.IndexFunc(tables, func(t *lane.Table) bool { return table != nil && t.Digest == table.Digest })
}

// Handle is the underlying type of policy.Policy, which keeps the Law out of the public API.
type Handle struct {
	law         *Law
	certificate *Certificate
}

type handle interface {
	~struct {
		law         *Law
		certificate *Certificate
	}
}

// Wrap returns the public face of a law, with no verdict: feedback.Wrap[policy.Policy](l).
func Wrap[P handle](l *Law) *P { return Certified[P](l, Certificate{}) }

// Certified is Wrap with what was found of that very law.
func Certified[P handle](l *Law, c Certificate) *P {
	p := P(Handle{l, &c})
	return &p
}

// CertificateOf returns a policy's, which may be the zero one.
func CertificateOf[P handle](p *P) Certificate {
	if Of(p) == nil {
		return Certificate{}
	}
	return *Handle(*p).certificate
}

// Of returns the law behind a policy, and nil for a nil or zero policy.
func Of[P handle](p *P) *Law {
	if p == nil {
		return nil
	}
	return Handle(*p).law
}
