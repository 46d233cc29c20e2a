package backendtest

import (
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// noise compares each of the four sequences with its definition. With odd counts, a step starts at
// every position in a block of four draws.
func (s suite) noise() {
	counts := [][2]engine.Draws{
		{{Uniforms: 3, Normals: 5}, {Uniforms: 1, Normals: 3}},
		{{Uniforms: 9, Normals: 1}, {Uniforms: 7, Normals: 1}},
		{{Normals: 2}, {Uniforms: 2, Normals: 10}},
		{{Uniforms: 4}, {Uniforms: 4, Normals: 21}},
	}
	streams := []philox.Stream{stream, {}, {Seed: 1 << 32}, {Seed: math.MaxUint64, Purpose: 1<<30 - 1, Iteration: math.MaxUint32}}
	for _, draws := range counts[:s.scaled(4, 3)] {
		start, step := draws[0], draws[1]
		s.sub(fmt.Sprint(start, step), func(s suite) {
			p := s.compile(lastDraws(start, step))
			for i, steps := range []int{1, 2, 3, 4, 5, 8, 301} {
				task := engine.Task{Stream: streams[i%len(streams)], Lanes: []int{7, 1, 255}[i%3], Params: []float64{float64(steps)}}
				rows, _ := s.rows(p, task)
				for id, row := range rows {
					s.checkDraws(task.Stream, id, row, []int{start.Uniforms, start.Normals, step.Uniforms, step.Normals}, steps-1)
				}
			}
		})
	}
}

// lastDraws has for its row the draws of the start and of the last of params[0] steps.
func lastDraws(start, step engine.Draws) engine.Scan {
	return engine.Scan{
		Params: 1, StartDraws: start, StepDraws: step,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(in.Uniforms, in.Normals, graph.Zeros(step.Uniforms+step.Normals)), in.Params
		},
		Step: func(in engine.Inputs) graph.Expr {
			return graph.Concat(in.Carry.Slice(0, start.Uniforms+start.Normals), in.Uniforms, in.Normals)
		},
		Finish: func(in engine.Inputs) engine.Row { return asColumn(in.Carry) },
	}
}

func (s suite) checkDraws(noise philox.Stream, id int, row []float64, counts []int, step int) {
	s.Helper()
	for i, count := range counts {
		kind, first, want := philox.Kind(i), 0, make([]float64, count)
		if kind == philox.StepUniform || kind == philox.StepNormal {
			first = step * count
		}
		noise.Fill(want, kind, uint32(id), int64(first))
		exact := kind == philox.StartUniform || kind == philox.StepUniform
		if got := row[:count]; s.firstGap(got, want) >= 0 || exact && !slices.Equal(got, want) {
			s.Fatalf("%+v, lane %d, kind %d, from draw %d: got %v, want %v", noise, id, kind, first, got, want)
		}
		row = row[count:]
	}
}

// carries has outputs that are just inputs, which a backend that updates in place is apt to clobber.
func (s suite) carries() {
	const size = 16
	p := s.compile(engine.Scan{
		Params: 2, StartDraws: engine.Draws{Uniforms: size - 4}, StepDraws: engine.Draws{Normals: 1},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(in.Uniforms, in.Uniforms.At(0), in.Index, in.Params), in.Params.At(0)
		},
		Step: func(in engine.Inputs) graph.Expr {
			c := in.Carry.At
			shared := c(5).Mul(0.5).Add(c(9))
			return graph.Concat(
				c(1), c(0), // a swap
				c(3), c(4), c(2), // a rotation
				shared, shared, // a repeat
				c(5),           // the old value of one that changes
				c(8),           // untouched
				graph.Of(0.25), // a constant
				in.Params.At(1), in.Index, in.Normals,
				c(13).Add(c(12).Mul(c(11))).Add(c(10)), c(0), c(0).Sub(c(15)))
		},
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Concat(in.Carry, in.Carry.At(3), in.Params, graph.Of(2))}
		},
	})
	for steps := range 8 {
		s.agree(p, engine.Task{Stream: stream, Lanes: 67, Params: []float64{float64(steps), -1.5}})
	}
}

// raggedHorizons stops lane i after i mod params[0] steps, and checks the count in closed form.
func (s suite) raggedHorizons() {
	p := s.compile(engine.Scan{
		Params: 1, StepDraws: engine.Draws{Normals: 1},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			steps := in.Index.Sub(in.Index.Add(0.5).Div(in.Params).Floor().Mul(in.Params))
			return graph.Concat(steps, graph.Zeros(2)), steps
		},
		Step: func(in engine.Inputs) graph.Expr {
			moved := in.Carry.Add(graph.Concat(graph.Of(0), in.Index.Add(1), in.Normals))
			return in.Index.Less(in.Carry.At(0)).Select(moved, in.Carry)
		},
		Finish: func(in engine.Inputs) engine.Row { return asStats(in.Carry) },
	})
	for _, c := range []struct{ lanes, period int }{{1, 5}, {7, 5}, {255, 1}, {4099, 13}, {700, 601}} {
		for i, row := range s.agree(p, engine.Task{Stream: stream, Lanes: c.lanes, Params: []float64{float64(c.period)}}) {
			if steps := i % c.period; row[1] != float64(steps*(steps+1)/2) {
				s.Fatalf("lane %d: 1 + ... + %d came to %v", i, steps, row[1])
			}
		}
	}
}

// earlyEnds has lane i end after 1 + i mod params[0] of its steps, which leaves those of the last period unfinished.
func (s suite) earlyEnds() {
	const planned = 150
	p := s.compile(engine.Scan{
		Params: 1, StepDraws: engine.Draws{Normals: 1}, Ends: true,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(graph.Zeros(3), in.Index.Sub(in.Index.Add(0.5).Div(in.Params).Floor().Mul(in.Params))), graph.Of(planned)
		},
		Step: func(in engine.Inputs) graph.Expr {
			return in.Carry.At(0).Select(in.Carry, in.Carry.Add(graph.Concat(in.Index.Equal(in.Carry.At(3)), graph.Vector(1), in.Normals, graph.Vector(0))))
		},
		Finish: func(in engine.Inputs) engine.Row { return asStats(in.Carry) },
	})
	for _, c := range []struct{ lanes, period int }{{1, 5}, {70, 1}, {300, 37}, {300, 200}} {
		for i, row := range s.agree(p, engine.Task{Stream: stream, Lanes: c.lanes, Params: []float64{float64(c.period)}}) {
			if want := min(1+i%c.period, planned); row[1] != float64(want) {
				s.Fatalf("lane %d took %v steps, want %d", i, row[1], want)
			}
		}
	}
}

// emptyParts leaves out, in turn, all that a program may lack.
func (s suite) emptyParts() {
	nothing := func(engine.Inputs) graph.Expr { return graph.Vector() }
	noCarry := instant(1, engine.Draws{}, nothing, asStats)
	noCarry.Start = func(engine.Inputs) (graph.Expr, graph.Expr) { return graph.Vector(), graph.Of(3) }
	noCarry.Finish = func(in engine.Inputs) engine.Row { return asStats(graph.Concat(in.Params.Square(), graph.Of(5))) }
	noNoise := engine.Scan{
		Start:  func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Index, graph.Of(4) },
		Step:   func(in engine.Inputs) graph.Expr { return in.Carry.Add(in.Index) },
		Finish: func(in engine.Inputs) engine.Row { return asColumn(in.Carry) },
	}
	for _, c := range []struct {
		name   string
		scan   engine.Scan
		params []float64
		row    func(lane float64) []float64
	}{
		{"nothing", instant(0, engine.Draws{}, nothing, asStats), nil, func(float64) []float64 { return nil }},
		{"no carry", noCarry, []float64{3}, func(float64) []float64 { return []float64{9, 5} }},
		{"no params, noise or stats", noNoise, nil, func(lane float64) []float64 { return []float64{lane + 6} }},
	} {
		s.sub(c.name, func(s suite) {
			p := s.compile(c.scan)
			for _, lanes := range batches {
				for i, row := range s.agree(p, engine.Task{Lanes: lanes, Params: c.params}) {
					s.checkRow(i, row, c.row(float64(i)))
				}
			}
		})
	}
}
