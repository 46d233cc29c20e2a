// Package policy runs, stores and exports trained controllers. It links no gorgonia.
package policy

import (
	"io"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy/internal/export"
)

// Policy is a trained deterministic controller. In the simplest, the action is Weights times the
// Features of the input, clipped to the Bounds. Others add hidden layers, memory or a base law,
// and round or choose the actions that take separate values.
// It comes from package solver or from Load, and is safe for concurrent use.
type Policy feedback.Handle

var errEmpty = fault.Input("the policy is empty: train one, or load one")

// parts returns the law, which has no parts for a nil or zero policy.
func (p *Policy) parts() *feedback.Law {
	if l := feedback.Of(p); l != nil {
		return l
	}
	return &feedback.Law{}
}

// Inputs names the elements of the input, in order: what the problem observes, or else its states.
func (p *Policy) Inputs() []string { return slices.Clone(p.parts().Inputs) }

// Actions names the elements of the action, in order.
func (p *Policy) Actions() []string { return slices.Clone(p.parts().Actions) }

// Features names the functions of the input that the weights multiply.
func (p *Policy) Features() []string { return slices.Clone(p.parts().FeatureNames) }

// Bounds returns the least and the greatest value of each action, infinite where it has no constant one.
func (p *Policy) Bounds() (low, high []float64) {
	return slices.Clone(p.parts().Min), slices.Clone(p.parts().Max)
}

// Weights returns a row for each action, with a column for each feature, and then one for each
// number of learned memory and each hidden unit.
func (p *Policy) Weights() [][]float64 {
	if feedback.Of(p) == nil {
		return nil
	}
	rows := feedback.Of(p).Rows()
	for i := range rows {
		rows[i] = slices.Clone(rows[i])
	}
	return rows
}

// Act is Controller.Act for a policy that has no Memory.
func (p *Policy) Act(input []float64) ([]float64, error) {
	if p.Memory() > 0 {
		return nil, fault.Input("the policy keeps %d numbers from step to step: call Start, and then the controller's Act", p.Memory())
	}
	return p.Start().Act(input)
}

// Export writes the policy as code that needs nothing of this module. The format is c, python, onnx, or
// onnx-status, which adds the output status. The name is that of the function, or of the ONNX graph; "" means policy. If either is
// refused, nothing is written.
func (p *Policy) Export(w io.Writer, format, name string) error {
	return p.write(w, export.Encode, format, name)
}

// ExportFloat32 is Export for C or ONNX that computes in float32 alone. It does not check that the
// budgets still hold, as the command dpgpd export does.
func (p *Policy) ExportFloat32(w io.Writer, format, name string) error {
	return p.write(w, export.EncodeFloat32, format, name)
}

func (p *Policy) write(w io.Writer, encode func(*feedback.Law, feedback.Certificate, string, string) ([]byte, error), format, name string) error {
	l, err := p.verified()
	if err != nil {
		return err
	}
	if w == nil {
		return fault.Input("there is nothing to export to: the writer is nil")
	}
	data, err := encode(l, feedback.CertificateOf(p), format, name)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func (p *Policy) verified() (*feedback.Law, error) {
	l := feedback.Of(p)
	if l == nil {
		return nil, errEmpty
	}
	err := l.Verify()
	if c := feedback.CertificateOf(p); err == nil && c.Status != "" {
		err = c.Verify(len(l.Inputs))
	}
	if err != nil {
		return nil, fault.Input("the policy is unusable: %w", err)
	}
	return l, nil
}
