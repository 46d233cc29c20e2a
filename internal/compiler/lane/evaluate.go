package lane

import "slices"

// Evaluator runs a program in float64, one lane at a time. It serves one goroutine.
type Evaluator struct {
	// Gradient is what Backward instructions add to. It is as long as WeightsPort.
	Gradient []float64

	program *Program
	values  []float64
	passes  map[Ref]*Pass     // of each Forward
	results map[Ref][]float64 // of each call or loop
	inner   map[*Program]*Evaluator
}

// NewEvaluator prepares to run a verified program.
func NewEvaluator(p *Program) *Evaluator {
	return &Evaluator{program: p, values: make([]float64, len(p.Code)), passes: map[Ref]*Pass{}, results: map[Ref][]float64{}, inner: map[*Program]*Evaluator{}}
}

// Eval writes the outputs to dst, which may be one of the ports.
func (e *Evaluator) Eval(dst []float64, ports ...[]float64) {
	v := e.values
	for i := range e.program.Code {
		switch in := &e.program.Code[i]; in.Op {
		case Const:
			v[i] = in.Value
		case Input:
			v[i] = ports[in.Port][in.Index]
		case Forward:
			e.results[Ref(i)] = e.forward(Ref(i), in.Call, weightsOf(in.Call, ports))
		case Backward:
			e.results[Ref(i)] = e.backward(in.Call, weightsOf(in.Call, ports))
		case Repeat, Unwind:
			e.results[Ref(i)] = e.loop(in.Loop)
		case Element:
			v[i] = e.results[in.Args[0]][in.Index]
		default:
			v[i] = in.Eval(v[in.Args[0]], v[in.Args[1]], v[in.Args[2]])
		}
	}
	e.gather(dst, e.program.Outputs)
}

func (e *Evaluator) gather(dst []float64, refs []Ref) []float64 {
	for i, ref := range refs {
		dst[i] = e.values[ref]
	}
	return dst
}

func (e *Evaluator) loop(l *Loop) []float64 {
	start := func(port int) []float64 { return e.gather(make([]float64, len(l.Port(port))), l.Port(port)) }
	for _, p := range l.Programs() {
		if e.inner[p] == nil {
			e.inner[p] = NewEvaluator(p)
		}
	}
	state, fixed := start(LoopState), start(LoopFixed)
	var states [][]float64
	for left := e.values[l.Operands[0]]; left > 0 && (!l.Stops || state[0] == 0); left-- {
		if l.Back != nil {
			states = append(states, slices.Clone(state))
		}
		e.inner[l.Body].Eval(state, state, fixed)
	}
	if l.Back == nil {
		return state
	}
	adjoint := start(LoopAdjoint)
	for _, state := range slices.Backward(states) {
		e.inner[l.Back].Eval(adjoint, state, fixed, adjoint)
	}
	return adjoint
}

func (e *Evaluator) forward(at Ref, call *Call, weights []float64) []float64 {
	if e.passes[at] == nil {
		e.passes[at] = call.NewPass()
	}
	pass := e.passes[at]
	e.gather(pass.Inputs, call.Operands)
	pass.Forward(weights)
	return pass.Outputs
}

func (e *Evaluator) backward(call *Call, weights []float64) []float64 {
	var gradient []float64
	if call.Fixed == nil {
		gradient = e.Gradient[call.First:]
	}
	return e.passes[call.Operands[0]].Backward(weights, e.gather(make([]float64, call.Outputs), call.Operands[1:]), gradient)
}

func weightsOf(call *Call, ports [][]float64) []float64 {
	if call.Fixed != nil {
		return call.Fixed.Values
	}
	return ports[WeightsPort][call.First:]
}
