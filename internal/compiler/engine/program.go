package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// The ports of a Program's three parts. Each part has all five, the unused ones of width 0.
const (
	PortParams   = iota // Task.Params, the same for every lane
	PortCarry           // what a lane keeps from step to step; empty in Start
	PortIndex           // one number: the lane in Start, the step from 0 in Step; empty in Finish
	PortUniforms        // fresh draws from (0, 1); empty in Finish
	PortNormals         // fresh standard normals; empty in Finish
	NumPorts

	// PortAdjoint is the sixth port, which only Reverse.Back has.
	PortAdjoint = NumPorts
)

// Program is what every lane of a batch runs:
//
//	carry, steps = Start(params, lane, uniforms, normals)
//	for t < steps: carry = Step(params, carry, t, uniforms, normals)
//	row = Finish(params, carry)
//
// steps, Start's last output, is a whole number from 0 to MaxSteps. Where it differs between
// lanes, Step leaves a finished lane's carry as it is, so a backend may run a group of lanes for
// as long as the longest.
//
// A backend may fuse a multiplication into an addition and flush subnormals to zero. It keeps
// the order of every sum.
type Program struct {
	Start, Step, Finish *lane.Program
	// Stats is the number of leading elements of the row whose mean and variance are wanted.
	Stats    int
	Products []Product
	// Ends says that a lane has finished once the first element of its carry is not 0, so that a backend may stop it
	// early. Its steps still count as planned. It does not go with a Reverse.
	Ends bool
	// Reverse is nil unless a gradient is wanted.
	Reverse *Reverse
	// Precision overrides the backend's, unless it is empty. See In.
	Precision Precision
	// Key is equal for two programs only if they compute the same thing.
	Key string
	// Plan holds the graphs that the parts were lowered from. Only the tape backend reads it.
	Plan *Plan
}

// Reverse is the way back through a rollout:
//
//	adjoint = Seed(params, carry after the last step)
//	for t from the last step down: adjoint = Back(params, carry before step t, t, uniforms, normals, adjoint)
//
// Back's Backward instructions add to the gradient, unless the network is fixed. Its Forward instructions repeat those
// of Step with the same Site, so a backend may keep their results instead. Those with lane.NoSite, and Seed's, must be run.
//
// An adjoint has an element for each of the carry's, then the notes, and last the spoilage: 0, or NaN
// once the loss or anything that the gradient is made of has not been finite. A lane that ends
// spoiled is lost, and must add nothing from any step. Back sends zeros into the networks of a lane
// that is spoiled already, but their units may hold NaN.
type Reverse struct {
	Seed, Back *lane.Program
	Notes      int
}

// MaxSteps keeps a step's number exact in float32.
const MaxSteps = 1 << 24

// Span is a run of a row's elements.
type Span struct{ First, Len int }

// Product asks for the sum over lanes of left × rightᵀ, such as ΦᵀΦ or ΦᵀY.
type Product struct{ Left, Right Span }

// Params is the length of Task.Params.
func (p *Program) Params() int { return p.Start.Ports[PortParams] }

// Carry is the number of values that a lane keeps between steps.
func (p *Program) Carry() int { return len(p.Step.Outputs) }

// Width is the length of a lane's row.
func (p *Program) Width() int { return len(p.Finish.Outputs) }

// backPart is the place of Reverse.Back among the Parts.
const backPart = 4

// Parts lists Start, Step and Finish, and then Seed and Back if there is a Reverse.
func (p *Program) Parts() []*lane.Program {
	if p.Reverse == nil {
		return []*lane.Program{p.Start, p.Step, p.Finish}
	}
	return []*lane.Program{p.Start, p.Step, p.Finish, p.Reverse.Seed, p.Reverse.Back}
}

// Seal checks that the parts fit together, and sets Key.
func (p *Program) Seal() error {
	hash := sha256.New()
	for i, part := range p.Parts() {
		if err := part.Verify(); err != nil {
			return fmt.Errorf("malformed program: %w", err)
		}
		if len(part.Ports) != NumPorts && i != backPart {
			return fmt.Errorf("malformed program: a part has %d ports", len(part.Ports))
		}
		hash.Write(part.AppendKey(nil))
	}
	hash.Write(fmt.Appendln(nil, p.Stats, p.Products, p.Ends))
	p.Key = hex.EncodeToString(hash.Sum(nil))
	return p.checkShapes()
}

func (p *Program) checkShapes() error {
	params, carry := p.Params(), p.Carry()
	if len(p.Start.Outputs) != carry+1 ||
		!slices.Equal(p.Start.Ports[:PortUniforms], []int{params, 0, 1}) ||
		!slices.Equal(p.Step.Ports[:PortUniforms], []int{params, carry, 1}) ||
		!slices.Equal(p.Finish.Ports, []int{params, carry, 0, 0, 0}) {
		return fmt.Errorf("malformed program: start %v → %d, step %v → %d and finish %v do not fit",
			p.Start.Ports, len(p.Start.Outputs), p.Step.Ports, carry, p.Finish.Ports)
	}
	if p.Reverse != nil && p.Start.Reads(PortIndex, PortUniforms, PortNormals)[p.Start.Outputs[carry]] {
		return errors.New("malformed program: a gradient needs lanes that all take as many steps")
	}
	if p.Ends && (p.Reverse != nil || carry == 0) {
		return errors.New("malformed program: lanes that end early need a carry, and have no gradient")
	}
	spans := []Span{{0, p.Stats}}
	for _, product := range p.Products {
		spans = append(spans, product.Left, product.Right)
	}
	for _, s := range spans {
		if s.First < 0 || s.Len < 0 || s.First+s.Len > p.Width() {
			return fmt.Errorf("malformed program: span %v leaves a row of %d", s, p.Width())
		}
	}
	return nil
}
