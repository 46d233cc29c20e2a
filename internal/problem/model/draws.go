package model

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// drawn is a variable and the expression that draws it.
type drawn struct {
	entry *Entry
	key   string
	value graph.Expr
}

func drawsOf(noises []*Entry) (draws []drawn) {
	for _, e := range noises {
		draws = append(draws, drawn{e, "draw", e.Draw})
	}
	return draws
}

func (d *Draft) settleDraws(s *Spec) (err error) {
	init := drawsOf(d.withRole(RoleEpisodeNoise))
	sample := slices.Clone(init)
	for _, e := range d.withRole(RoleState) {
		init = append(init, drawn{e, "init", e.Init})
		if given(e.Sample) {
			sample = append(sample, drawn{e, "sample", e.Sample})
		} else {
			sample = append(sample, drawn{e, "init", e.Init})
		}
	}
	first := 0
	for _, e := range d.withRole(RoleAction) {
		value := e.Sample
		if !given(value) {
			value = d.defaultActionSample(s.Min[first:first+e.Size], s.Max[first:first+e.Size])
		}
		sample, first = append(sample, drawn{e, "sample", value}), first+e.Size
	}

	if s.Init, err = d.sampler(init, d.fullState()); err != nil {
		return err
	}
	if err = d.settlePins(s, init); err != nil {
		return err
	}
	if s.Sample, err = d.sampler(sample, append(d.fullState(), d.withRole(RoleAction)...)); err != nil {
		return err
	}
	s.Noise, err = d.sampler(drawsOf(d.withRole(RoleNoise)), d.withRole(RoleNoise), s.FullSize, 1)
	return err
}

// defaultActionSample is uniform in the bounds. With none it is uniform in [-1, 1]; with one, that
// range moves just inside it.
func (d *Draft) defaultActionSample(mins, maxes []float64) graph.Expr {
	low, high := slices.Clone(mins), slices.Clone(maxes)
	for i := range low {
		if math.IsInf(mins[i], 0) || math.IsInf(maxes[i], 0) {
			centre := min(max(0, mins[i]+1), maxes[i]-1)
			low[i], high[i] = centre-1, centre+1
		}
	}
	return d.Uniform(graph.Vector(low...), graph.Vector(high...), len(low))
}

// mayRead says who reads what among the draws.
func (v drawn) mayRead() []Role {
	switch v.entry.Role {
	case RoleEpisodeNoise:
		return []Role{roleUniform, roleNormal}
	case RoleNoise:
		return []Role{roleUniform, roleNormal, RoleEpisodeNoise, RoleState, roleTime}
	default:
		return []Role{roleUniform, roleNormal, RoleEpisodeNoise, RoleState}
	}
}

// sampler draws the variables in order, and returns the results in theirs. Random numbers are
// handed out in the order of the variables, which fixes the noise of a problem however it was
// stated. known is empty, or the sizes of x and t.
func (d *Draft) sampler(variables []drawn, results []*Entry, known ...int) (Sampler, error) {
	draws, err := d.checkDraws(variables, len(known) > 0)
	if err != nil {
		return Sampler{}, err
	}
	counts := engine.Draws{Uniforms: sizeOf(draws[roleUniform]), Normals: sizeOf(draws[roleNormal])}
	if counts.Uniforms+counts.Normals > 4*MaxNoises {
		return Sampler{}, Place{}.errorf("too many random numbers at once: the limit is %d", 4*MaxNoises)
	}
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b := graph.Binding{}
		if len(known) > 0 {
			spread(b, d.fullState(), args[0])
			b.Bind(d.time, args[1])
		}
		spread(b, draws[roleUniform], args[len(known)])
		spread(b, draws[roleNormal], args[len(known)+1])
		return drawInOrder(b, variables, results, func(_ *Entry, value graph.Expr) graph.Expr { return value })
	}, append(known, counts.Uniforms, counts.Normals)...)
	if err == nil {
		_, err = measure(f)
	}
	if err != nil {
		return Sampler{}, Place{}.errorf("the draws: %w", err)
	}
	return Sampler{f, counts}, nil
}

// drawInOrder lets each variable read those before it. taken gives its value from the one that it drew.
func drawInOrder(b graph.Binding, variables []drawn, results []*Entry, taken func(e *Entry, value graph.Expr) graph.Expr) graph.Expr {
	for _, v := range variables {
		b.Bind(v.entry.Value, taken(v.entry, b.Rebuild(v.value)))
	}
	values := make([]graph.Expr, len(results))
	for i, e := range results {
		values[i] = b.Rebuild(e.Value)
	}
	return graph.Concat(values...)
}

// checkDraws brings each variable's value to its size, and lists the draws that they take.
func (d *Draft) checkDraws(variables []drawn, statesKnown bool) (map[Role][]*Entry, error) {
	draws, late, ready := map[Role][]*Entry{}, map[Role][]*Entry{}, map[*Entry]bool{}
	random := false
	for i, v := range variables {
		at := v.entry.place(v.key)
		mayRead := v.mayRead()
		if !slices.ContainsFunc(graph.Inputs(v.value), d.isStatedEpisodeNoise) {
			mayRead = append(mayRead, RoleEpisodeNoise) // a param that a fit made vary
		}
		value, err := d.check(at, v.value, v.entry.Size, mayRead...)
		if err != nil {
			return nil, err
		}
		if values, _ := graph.Values(value); slices.ContainsFunc(values, notFinite) {
			return nil, at.errorf("the value is infinite")
		}
		own := map[Role][]*Entry{}
		for _, input := range graph.Inputs(value) {
			switch read := d.leaves[input]; {
			case ready[read]:
			case read.Role == roleUniform || read.Role == roleNormal:
				own[read.Role], ready[read] = append(own[read.Role], read), true
			case read.Role == RoleState && !statesKnown:
				return nil, at.errorf("it reads the state %q, but may read only the states declared before", read.Name)
			}
		}
		for _, role := range drawRoles {
			inPlace, others := d.inPlaceOf(v.entry.Replaced, role, own[role])
			draws[role], late[role] = append(draws[role], inPlace...), append(late[role], others...)
		}
		variables[i].value, ready[v.entry], random = value, true, random || len(own) > 0
	}
	if !random { // every episode is the same, whatever was replaced
		return nil, nil
	}
	for _, role := range drawRoles {
		draws[role] = append(draws[role], late[role]...)
	}
	return draws, nil
}

var drawRoles = []Role{roleUniform, roleNormal}

// inPlaceOf gives draws the random numbers of a replaced expression, if there is one. It fills those that
// are left over with a draw that nothing reads, and returns apart the draws that find none.
func (d *Draft) inPlaceOf(replaced graph.Expr, role Role, draws []*Entry) (inPlace, others []*Entry) {
	if !given(replaced) {
		return draws, nil
	}
	room := 0
	for _, input := range graph.Inputs(replaced) {
		if read := d.leaves[input]; read.Role == role {
			room += read.Size
		}
	}
	for _, draw := range draws {
		if draw.Size <= room {
			inPlace, room = append(inPlace, draw), room-draw.Size
		} else {
			others = append(others, draw)
		}
	}
	if room > 0 {
		inPlace = append(inPlace, d.leaf(role, "unread", room))
	}
	return inPlace, others
}

func (d *Draft) isStatedEpisodeNoise(input graph.Expr) bool {
	e := d.leaves[input]
	return e != nil && e.Role == RoleEpisodeNoise && !e.added
}

func sizeOf(entries []*Entry) (size int) {
	for _, e := range entries {
		size += e.Size
	}
	return size
}
