package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// chart is a plot's data. Its values may be NaN or infinite. Classes are those of style.css:
// seriesClass(n), "bound", and for a mark also "hollow" or "violated".
type chart struct {
	Title, Subtitle, XLabel string
	Gaps                    string // what a value that is not finite means, if more than that
	XPercent, YPercent      bool   // the values are chances
	XWhole                  bool   // x counts something
	// An axis turns logarithmic where its ends differ by more than this ratio; 0 is never.
	XLogRatio, YLogRatio float64
	Bands                []band
	Lines                []line
	Rules                []rule
	Marks                []mark
}

// line joins points in their order, and breaks where one is not finite.
type line struct {
	Class string
	X, Y  []float64
}

// band shades between two curves. It is drawn with all its points.
type band struct {
	Class        string
	X, Low, High []float64
}

// rule is a level across the chart, such as a bound.
type rule struct {
	Class string
	Y     float64
}

// mark is one point, which shows its Label under the pointer.
type mark struct {
	Class, Label string
	X, Y         float64
}

// figure is a chart laid out for the template "figure". Lines are drawn on a square that is
// stretched to fit, and all else is placed by percentages, so text keeps its size on any screen.
type figure struct {
	Title, Subtitle, XLabel    string
	Remarks                    []string
	Margin                     int // the characters of the longest label on the left
	XTicks, YTicks             []tick
	Bands, Lines, Rules, Marks []shape
}

// shape has a Path on the square, or a place.
type shape struct{ Class, Label, Path, X, Y string }

const (
	// side is that of the square, as frame.html has it.
	side = 1000
	// inset keeps the extreme values off the top and the bottom.
	inset = 0.04
	// mostPoints on a line is about two for each pixel.
	mostPoints = 800
)

// pointsPerLine shares a budget of points, each about 8 bytes, between lines.
func pointsPerLine(budget, lines int) int { return min(max(budget/max(lines, 1), 16), mostPoints) }

// plane places values on a figure.
type plane struct{ x, y axis }

func (p plane) down(y float64) float64 { return 1 - inset - (1-2*inset)*p.y.place(y) }

func (c *chart) plane() plane {
	p := plane{emptyAxis(), emptyAxis()}
	for _, b := range c.Bands {
		p.x.cover(b.X...)
		p.y.cover(slices.Concat(b.Low, b.High)...)
	}
	for _, l := range c.Lines {
		p.x.cover(l.X...)
		p.y.cover(l.Y...)
	}
	for _, r := range c.Rules {
		p.y.cover(r.Y)
	}
	for _, m := range c.Marks {
		p.x.cover(m.X)
		p.y.cover(m.Y)
	}
	p.x.settle(c.XLogRatio)
	p.y.settle(c.YLogRatio)
	return p
}

// draw lays the chart out, with at most points on each line.
func (c *chart) draw(points int) figure {
	p := c.plane()
	f := figure{Title: c.Title, Subtitle: c.Subtitle, XLabel: c.XLabel}
	for _, t := range p.x.ticks(c.XPercent, c.XWhole) {
		t.At = percentage(p.x.place(t.value))
		f.XTicks = append(f.XTicks, t)
	}
	for _, t := range p.y.ticks(c.YPercent, false) {
		t.At = percentage(p.down(t.value))
		f.YTicks, f.Margin = append(f.YTicks, t), max(f.Margin, utf8.RuneCountInString(t.Label), 4)
	}
	for _, b := range c.Bands {
		f.Bands = append(f.Bands, shape{Class: b.Class, Path: p.path(b.outline())})
	}
	gaps := false
	for _, l := range c.Lines {
		gaps = gaps || slices.ContainsFunc(l.Y, func(y float64) bool { return !finite(y) })
		f.Lines = append(f.Lines, shape{Class: l.Class, Path: p.path(l.thinned(points))})
	}
	for _, r := range c.Rules {
		if finite(r.Y) {
			f.Rules = append(f.Rules, shape{Class: r.Class, Y: percentage(p.down(r.Y))})
		}
	}
	for _, m := range c.Marks {
		if finite(m.X) && finite(m.Y) {
			f.Marks = append(f.Marks, shape{Class: m.Class, Label: m.Label, X: percentage(p.x.place(m.X)), Y: percentage(p.down(m.Y))})
		}
	}
	if p.x.log != 0 {
		f.XLabel += ", log scale"
	}
	if p.y.log != 0 {
		f.Remarks = append(f.Remarks, "log scale")
	}
	if gaps {
		f.Remarks = append(f.Remarks, "gaps are "+cmp.Or(c.Gaps, "NaN or infinite"))
	}
	return f
}

// thinned keeps both ends and, of each stretch, the least value, the greatest and a gap: so every spike stays.
func (l line) thinned(points int) line {
	if len(l.Y) <= points {
		return l
	}
	kept, stretches := []int{0, len(l.Y) - 1}, max((points-2)/3, 1)
	for s := range stretches {
		start := s * len(l.Y) / stretches
		least, greatest, gap := -1, -1, -1
		for i, y := range l.Y[start : (s+1)*len(l.Y)/stretches] {
			if !finite(y) {
				gap = start + i
				continue
			}
			if least < 0 || y < l.Y[least] {
				least = start + i
			}
			if greatest < 0 || y > l.Y[greatest] {
				greatest = start + i
			}
		}
		kept = append(kept, max(least, 0), max(greatest, 0), max(gap, 0))
	}
	slices.Sort(kept)
	thin := line{Class: l.Class}
	for _, i := range slices.Compact(kept) {
		thin.X, thin.Y = append(thin.X, l.X[i]), append(thin.Y, l.Y[i])
	}
	return thin
}

// outline goes along the top and back along the bottom.
func (b band) outline() line {
	var l line
	for i, x := range b.X {
		if finite(x) && finite(b.Low[i]) && finite(b.High[i]) {
			l.X, l.Y = slices.Concat([]float64{x}, l.X, []float64{x}), slices.Concat(b.High[i:i+1], l.Y, b.Low[i:i+1])
		}
	}
	return l
}

// path spells a line in relative steps. Each piece starts with a step of no length, so that a lone point shows.
func (p plane) path(l line) string {
	var text strings.Builder
	lastX, lastY, drawing := 0, 0, false
	for i := range l.Y {
		if !finite(l.X[i]) || !finite(l.Y[i]) {
			drawing = false
			continue
		}
		x, y := int(math.Round(side*p.x.place(l.X[i]))), int(math.Round(side*p.down(l.Y[i])))
		if drawing {
			fmt.Fprintf(&text, " %d %d", x-lastX, y-lastY)
		} else {
			fmt.Fprintf(&text, "M%d %dl0 0", x, y)
		}
		lastX, lastY, drawing = x, y, true
	}
	return strings.ReplaceAll(text.String(), " -", "-")
}
