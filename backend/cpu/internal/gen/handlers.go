package main

import "github.com/dpgpd/dpgpd/backend/cpu/internal/code"

// handle writes the handler of one form.
func (r *routine) handle(form code.Form) {
	if form.Op <= code.Pick || form.Op == code.Lookup || form.Op == code.Turns || form.Op == code.Wind {
		if r.write(r.control(form.Op, r.size)); form.Op == code.Wind {
			r.lookAhead()
			r.write(r.dispatch())
		}
		return
	}
	if form.Op >= code.Save {
		r.network(form.Op)
		return
	}
	if form.A != code.None {
		r.write(r.decode(pointerA, fieldA, r.size))
	}
	if form.B != code.None {
		r.write(r.decode(pointerB, fieldB, r.size))
	}
	if form.Op <= code.StoreThird || form.Op >= code.Exp {
		r.write(r.decode(pointerDst, fieldDst, r.size))
	}
	switch {
	case form.Op <= code.StoreThird:
		for n := range r.live {
			r.store(address{pointerDst, n * r.VectorBytes}, r.register(int(form.Op-code.Store)*r.Vectors+n))
		}
	case form.Op <= code.AddProductAll:
		r.accumulateAll(form.Op)
	case form.Op == code.Uniforms || form.Op == code.Normals:
		r.draw(form.Op)
	case form.Op >= code.Exp:
		r.function(form)
	default:
		r.accumulate(form)
	}
	r.write(r.dispatch())
}

// accumulate writes an op on the accumulator, which is the first registers.
func (r *routine) accumulate(form code.Form) {
	r.reserved = r.Vectors
	o := operands{routine: r, form: form, shared: map[uint64]vec{}}
	if form.A == code.Cell {
		o.cellA = r.broadcast(at(pointerA, 0))
	}
	if form.B == code.Cell {
		o.cellB = r.broadcast(at(pointerB, 0))
	}
	for n := range r.live {
		o.offset = n * r.VectorBytes
		r.pin(n, o.apply(r.register(n)))
	}
}

// accumulateAll writes LoadAll or AddProductAll.
func (r *routine) accumulateAll(op code.Op) {
	r.reserved = code.Sums * r.Vectors
	cells := pointerB
	if op == code.LoadAll {
		cells = pointerA
	}
	var weights [code.Sums]vec
	for i := range weights {
		weights[i] = r.broadcast(address{cells, i * r.size})
	}
	for n := range r.live {
		var x vec
		if op == code.AddProductAll {
			x = r.load(address{pointerA, n * r.VectorBytes})
		}
		for i, weight := range weights {
			if sum := i*r.Vectors + n; op == code.LoadAll {
				r.pin(sum, r.op(opMove, weight))
			} else {
				r.pin(sum, r.fma(weight, x, r.register(sum)))
			}
		}
	}
}

// operands reads one vector of an instruction's operands at a time.
type operands struct {
	*routine
	form         code.Form
	offset       int
	cellA, cellB vec
	shared       map[uint64]vec // constants, loaded once for all the vectors
}

func (o *operands) constant(bits uint64) vec {
	if o.shared[bits] == nil {
		o.shared[bits] = o.bits(bits)
	}
	return o.shared[bits]
}

func (o *operands) a() vec {
	if o.form.A == code.Cell {
		return o.cellA
	}
	a := o.load(address{pointerA, o.offset})
	switch o.form.A {
	case code.AbsSlot:
		return o.and(o.constant(o.signBit()-1), a)
	case code.SquaredSlot:
		return o.mul(a, a)
	default:
		return a
	}
}

func (o *operands) b() vec {
	if o.form.B == code.Cell {
		return o.cellB
	}
	return o.load(address{pointerB, o.offset})
}

// factors puts last the operand that may be read from memory.
func (o *operands) factors() (vec, vec) {
	if o.form.B == code.Cell {
		return o.b(), o.a()
	}
	return o.a(), o.b()
}

func (o *operands) truth(test opcode, a, b vec) vec {
	return o.op(test, a, b, o.constant(o.bitsOf(1)), o.constant(0))
}

func (o *operands) choose(condition, then, otherwise vec) vec {
	return o.op(opIfEqual, o.constant(0), condition, otherwise, then)
}

// extreme gives NaN if either is NaN. x86 gives the second operand then, so it tries both orders.
func (o *operands) extreme(op opcode, a, b vec) vec {
	if o.arch != "amd64" {
		return o.op(op, a, b)
	}
	return o.or(o.op(op, a, b), o.op(op, b, a))
}

// sum is x ± a, where a square fuses into the sum.
func (o *operands) sum(plain, fused opcode, x vec) vec {
	if o.form.A != code.SquaredSlot {
		return o.op(plain, x, o.a())
	}
	a := o.load(address{pointerA, o.offset})
	return o.op(fused, a, a, x)
}

func (o *operands) apply(x vec) vec {
	switch o.form.Op {
	case code.Load:
		return o.a()
	case code.Neg:
		return o.xor(x, o.constant(o.signBit()))
	case code.Abs:
		return o.and(x, o.constant(o.signBit()-1))
	case code.Square:
		return o.mul(x, x)
	case code.Sqrt:
		return o.op(opSqrt, x)
	case code.Floor:
		return o.op(opFloor, x)
	case code.Add:
		return o.sum(opAdd, opFMA, x)
	case code.Sub:
		return o.sum(opSub, opFNMA, x)
	case code.SubFrom:
		return o.sub(o.a(), x)
	case code.Mul:
		return o.mul(x, o.a())
	case code.Div:
		return o.div(x, o.a())
	case code.DivInto:
		return o.div(o.a(), x)
	case code.Min:
		return o.extreme(opMin, x, o.a())
	case code.Max:
		return o.extreme(opMax, x, o.a())
	case code.Less:
		return o.truth(opIfLess, x, o.a())
	case code.LessEq:
		return o.truth(opIfLessEq, x, o.a())
	case code.Greater:
		return o.truth(opIfLess, o.a(), x)
	case code.GreaterEq:
		return o.truth(opIfLessEq, o.a(), x)
	case code.Equal:
		return o.truth(opIfEqual, x, o.a())
	default:
		return o.applyToBoth(x)
	}
}

func (o *operands) applyToBoth(x vec) vec {
	switch o.form.Op {
	case code.Product:
		return o.mul(o.factors())
	case code.AddProduct:
		a, b := o.factors()
		return o.fma(a, b, x)
	case code.SubProduct:
		a, b := o.factors()
		return o.fnma(a, b, x)
	case code.MulAdd:
		return o.fma(x, o.a(), o.b())
	case code.MulSubFrom:
		return o.fnma(x, o.a(), o.b())
	case code.Select:
		return o.choose(x, o.a(), o.b())
	case code.KeepIf:
		return o.choose(o.a(), x, o.b())
	case code.ReplaceIf:
		return o.choose(o.a(), o.b(), x)
	default:
		panic("no handler for " + o.form.String())
	}
}

// function writes an op that goes from memory to memory.
func (r *routine) function(form code.Form) {
	// The functions load an operand again where they need it again, which saves a register.
	a, b := func() vec { return r.load(at(pointerA, 0)) }, func() vec { return r.load(at(pointerB, 0)) }
	f := map[code.Op]struct {
		compute func() vec
		escapes bool
	}{
		code.Exp:   {func() vec { return r.exp(a()) }, false},
		code.Log:   {func() vec { return r.log(a) }, false},
		code.Tanh:  {func() vec { return r.tanh(a) }, false},
		code.Sin:   {func() vec { return r.sine(a, 0) }, true},
		code.Cos:   {func() vec { return r.sine(a, 1) }, true},
		code.Pow:   {func() vec { return r.pow(a, b) }, true},
		code.Atan2: {func() vec { return r.atan2(a, b) }, true},
	}[form.Op]
	r.loop(r.live, func() { r.store(at(pointerDst, 0), f.compute()) },
		stride{pointerA, r.VectorBytes}, stride{pointerB, r.VectorBytes}, stride{pointerDst, r.VectorBytes})
	if f.escapes {
		r.write(r.point(pointerDst, address{pointerDst, -r.live * r.VectorBytes}))
		r.op(opEscapeOnNaN, r.total(0, r.live))
	}
}

// total sums some of the result's vectors.
func (r *routine) total(first, count int) vec {
	if count == 1 {
		return r.load(address{pointerDst, first * r.VectorBytes})
	}
	return r.add(r.total(first, count/2), r.total(first+count/2, count-count/2))
}

// multiply writes vm.Path.Multiply, with the whole block in registers.
func (r *routine) multiply() {
	rows, columns := r.Group/2, r.Group*r.size/r.VectorBytes
	r.reserved = rows * columns
	r.write(r.enterMultiply())
	for n := range r.reserved {
		r.pin(n, r.load(address{pointerDst, n * r.VectorBytes}))
	}
	r.write([]string{"lane:"})
	var rights []vec
	for column := range columns {
		rights = append(rights, r.load(address{pointerB, column * r.VectorBytes}))
	}
	r.write(r.point(pointerSpare, address{pointerA, 0}))
	for row := range rows {
		left := r.broadcast(address{pointerSpare, 0})
		for column, right := range rights {
			r.pin(row*columns+column, r.fma(left, right, r.register(row*columns+column)))
		}
		r.write(r.stride(pointerSpare, leftRow))
	}
	r.write(r.stride(pointerA, leftLane))
	r.write(r.stride(pointerB, rightLane))
	r.write(r.again("lane"))
	for n := range r.reserved {
		r.store(address{pointerDst, n * r.VectorBytes}, r.register(n))
	}
	r.write(r.leaveMultiply())
}
