package grid

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// choices is what can be done in some states. An action with a list of values is handled by its place in the list.
type choices struct {
	*plant
	states []float64
	// By state and action: its limits, and the part of them that is scanned.
	limits, scanned []span
}

func (s *solver) choicesAt(t int, states []float64) choices {
	c, bounds := choices{plant: s.plant, states: states}, slices.Concat(s.Min, s.Max)
	var evaluator *lane.Evaluator
	if s.limits != nil {
		evaluator = lane.NewEvaluator(s.limits)
	}
	count, time := len(states)/s.size*s.ActionSize, vec.One(float64(t))
	c.limits, c.scanned = make([]span, 0, count), make([]span, 0, count)
	for state := range slices.Chunk(states, s.size) {
		if evaluator != nil {
			evaluator.Eval(bounds, state, time)
		}
		for j, usual := range s.usual {
			limits := span{min(bounds[j], bounds[s.ActionSize+j]), bounds[s.ActionSize+j]}
			if values := s.Choices.At(j).Values; values != nil {
				limits = span{0, float64(len(values) - 1)}
			}
			scanned := limits
			if limits.width() > looseLimits*usual.width() && !s.Choices.At(j).Discrete() || math.IsInf(limits.width(), 0) {
				scanned = span{limits.clip(usual.low), limits.clip(usual.high)}
			}
			c.limits, c.scanned = append(c.limits, limits), append(c.scanned, scanned)
		}
	}
	return c
}

// looseLimits is how many times wider than an action's usual values its limits are when they only stand for none.
const looseLimits = 30

func (s span) clip(value float64) float64 { return min(max(value, s.low), s.high) }

// allowed is the nearest that an element of all the states' actions may be to some value.
func (c choices) allowed(element int, value float64) float64 {
	if c.Choices != nil && c.Choices[element%c.ActionSize].Discrete() {
		value = math.Round(value)
	}
	return c.limits[element].clip(value)
}

// at gives the actions that lie some shares of the way through what is scanned. The shares repeat.
func (c choices) at(shares []float64) []float64 {
	actions := make([]float64, len(c.scanned))
	for i, s := range c.scanned {
		actions[i] = c.allowed(i, s.low+shares[i%len(shares)]*s.width())
	}
	return actions
}

func (c choices) pointsAt(shares []float64) []float64 { return c.points(nil, c.at(shares)) }

// points appends each state with its action.
func (c choices) points(points, actions []float64) []float64 {
	points = slices.Grow(points, len(c.states)+len(actions))
	for i := range len(c.states) / c.size {
		points = append(points, c.states[i*c.size:][:c.size]...)
		for j, action := range actions[i*c.ActionSize:][:c.ActionSize] {
			if c.Choices != nil && c.Choices[j].Values != nil {
				action = c.Choices[j].Values[int(action)]
			}
			points = append(points, action)
		}
	}
	return points
}

// scanCounts gives how many values of each action are scanned, and whether that is all of them.
func (p *plant) scanCounts(care int) (counts []int, complete bool) {
	complete = true
	for j := range p.ActionSize {
		count, all := 4<<care+1, math.Inf(1)
		if p.ActionSize > 1 {
			count = 3 + 2*care
		}
		if c := p.Choices.At(j); c.Values != nil { // a list's order may mean nothing
			count, all = len(c.Values), float64(len(c.Values))
		} else if c.Integer {
			all = p.Max[j] - p.Min[j] + 1
		}
		counts, complete = append(counts, int(min(float64(count), all))), complete && all <= float64(count)
	}
	return counts, complete
}

// trials counts the scanned actions, and the rounds that then improve the best of them.
func (p *plant) trials(care int) (scanned, rounds int) {
	counts, complete := p.scanCounts(care)
	scanned = 1
	for _, count := range counts {
		scanned *= count
	}
	if complete {
		return scanned, 0
	}
	return scanned, (care + 1) * p.ActionSize
}

// decision is the best action that was found in each of some states.
type decision struct {
	choices
	actions, values []float64
	// worst is the least finite value among the scanned actions.
	worst []float64
}

// consider tries some sets of actions, each with one for every state, and keeps what is better.
func (d *decision) consider(worth func(points []float64) ([]float64, error), sets ...[]float64) ([]float64, error) {
	var points []float64
	for _, actions := range sets {
		points = d.points(points, actions)
	}
	values, err := worth(points)
	if err != nil {
		return nil, err
	}
	for k, actions := range sets {
		for i, value := range values[k*len(d.values):][:len(d.values)] {
			if value > d.values[i] {
				d.values[i] = value
				copy(d.actions[i*d.ActionSize:][:d.ActionSize], actions[i*d.ActionSize:])
			}
		}
	}
	return values, nil
}

// decide scans each action's range, since its value may have several peaks, and then climbs the best along one element
// at a time. next is the table of the following step. A state in which no action has a finite value gets −∞.
func (s *solver) decide(ctx context.Context, t int, states, next []float64, care int) (*decision, error) {
	d := &decision{choices: s.choicesAt(t, states), values: slices.Repeat(vec.One(math.Inf(-1)), len(states)/s.size)}
	d.actions, d.worst = d.at(vec.One(0)), slices.Repeat(vec.One(math.Inf(1)), len(d.values))
	worth := func(points []float64) ([]float64, error) { return s.worth(ctx, t, points, next, s.rule) }
	counts, _ := s.scanCounts(care)
	scanned, rounds := s.trials(care)
	var sets [][]float64
	for k := range scanned {
		shares, rest := make([]float64, s.ActionSize), k
		for j, count := range counts {
			shares[j], rest = float64(rest%count)/float64(max(count-1, 1)), rest/count
		}
		if sets = append(sets, d.at(shares)); len(sets)*len(d.values) < callRows && k+1 < scanned {
			continue
		}
		values, err := d.consider(worth, sets...)
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			if worst := &d.worst[i%len(d.worst)]; value < *worst && value > -vec.Huge {
				*worst = value
			}
		}
		sets = nil
	}
	for round := range rounds {
		for j, count := range counts {
			if err := d.climb(worth, j, math.Ldexp(1/float64(max(count-1, 1)), -1-round/s.ActionSize)); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

// climb tries two values of one element, some share of its range from the best, and then the top of the parabola through all three.
func (d *decision) climb(worth func(points []float64) ([]float64, error), element int, share float64) error {
	const farthest = 64 // strides
	from, before := slices.Clone(d.actions), slices.Clone(d.values)
	down, up, top := slices.Clone(from), slices.Clone(from), slices.Clone(from)
	for i := element; i < len(from); i += d.ActionSize {
		stride := share * d.scanned[i].width()
		if d.Choices.At(element).Discrete() {
			stride = max(math.Round(stride), 1)
		}
		if down[i], up[i] = d.allowed(i, from[i]-stride), d.allowed(i, from[i]+stride); down[i] == from[i] {
			down[i] = d.allowed(i, from[i]+stride/2)
		} else if up[i] == from[i] {
			up[i] = d.allowed(i, from[i]-stride/2)
		}
	}
	values, err := d.consider(worth, down, up)
	if err != nil {
		return err
	}
	for k, value := range before {
		i := k*d.ActionSize + element
		below, above := (values[k]-value)/(down[i]-from[i]), (values[len(before)+k]-value)/(up[i]-from[i])
		bend, reach := (above-below)/(up[i]-down[i]), farthest*math.Abs(up[i]-down[i])
		if move := (down[i]-from[i])/2 - below/(2*bend); bend < 0 && !math.IsNaN(move) {
			top[i] = d.allowed(i, from[i]+span{-reach, reach}.clip(move))
		}
	}
	_, err = d.consider(worth, top)
	return err
}

// worth is the expected Lagrangian of each point's step, and of what follows by a table, which is nil after the last step.
func (s *solver) worth(ctx context.Context, t int, points, next []float64, rules ...rule) ([]float64, error) {
	return s.worthBy(ctx, t, points, next, (*mesh).at, rules)
}

func (s *solver) worthBy(ctx context.Context, t int, points, next []float64, read func(m *mesh, table, state []float64) float64, rules []rule) ([]float64, error) {
	values := make([]float64, len(points)/s.pointSize())
	if err := s.pay(0, float64(len(values))*(pointEffort+s.readEffort*float64(len(rules[0].weights)))); err != nil {
		return nil, err
	}
	width := s.rowSize()
	return values, s.each(ctx, t, points, rules, func(point int, rows, weights []float64) {
		sum := 0.0
		for k, weight := range weights {
			row, value := rows[k*width:][:width], 0.0
			if next != nil {
				value = s.discount * read(s.mesh, next, row)
			}
			for i, price := range s.pricing {
				value += price * row[s.size+i]
			}
			sum += weight * value
		}
		values[point] = sum
	})
}

// pointEffort is that of laying a point out.
const pointEffort = 1500
