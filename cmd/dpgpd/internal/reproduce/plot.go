package reproduce

import (
	"fmt"
	"image/color"
	"io"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// methodColors differ to the colour-blind too.
var methodColors = []color.NRGBA{{0, 114, 178, 255}, {230, 130, 0, 255}}

// drawCurves writes a PNG with a panel for each quantity, under one legend.
func drawCurves(w io.Writer, spec *model.Spec, curves []curve, seeds int) error {
	var panels []*plot.Plot
	for q, name := range quantities {
		p := plot.New()
		p.Title.Text, p.X.Label.Text = fmt.Sprintf("%s: %s", spec.Name, name), "iteration"
		grid := plotter.NewGrid()
		grid.Vertical.Color, grid.Horizontal.Color = color.Gray{230}, color.Gray{230}
		p.Add(grid)
		if err := addSeries(p, curves, q); err != nil {
			return err
		}
		margin := (p.Y.Max - p.Y.Min) / 30
		p.X.Min, p.Y.Min, p.Y.Max = 0, p.Y.Min-margin, p.Y.Max+margin
		p.X.Tick.Marker, p.Y.Tick.Marker = plot.TickerFunc(plainTicks), plot.TickerFunc(plainTicks)
		panels = append(panels, p)
	}
	bound := spec.Constraints()[0].Bound
	limit := &plotter.Line{
		XYs:       plotter.XYs{{X: 0, Y: bound}, {X: panels[1].X.Max, Y: bound}},
		LineStyle: draw.LineStyle{Color: color.Black, Width: 1, Dashes: []vg.Length{2, 2}},
	}
	panels[1].Add(limit)

	const legendWidth = 80
	image := vgimg.New(11*vg.Inch, 2.8*vg.Inch)
	page := draw.New(image)
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 16, PadTop: 6, PadBottom: 6, PadLeft: 6, PadRight: legendWidth + 12}
	for i, tile := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(tile)
	}
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.YOffs, legend.XOffs = true, true, -24, page.Size().X-legendWidth-4
	for i, c := range curves {
		legend.Add(c.label, &plotter.Line{LineStyle: methodStyle(i)})
	}
	legend.Add("bound", limit)
	legend.Add(fmt.Sprint("seeds: ", seeds))
	legend.Draw(page)
	_, err := vgimg.PngCanvas{Canvas: image}.WriteTo(w)
	return err
}

// plainTicks are the usual ones, without trailing zeros.
func plainTicks(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(tick.Value, 'g', 8, 64)
		}
	}
	return ticks
}

// methodStyle draws the second line thinner, so that it cannot hide the first.
func methodStyle(i int) draw.LineStyle {
	return draw.LineStyle{Color: methodColors[i], Width: vg.Length(2.2 - 1.2*float64(i))}
}

// addSeries draws each method's mean over a band of one standard deviation.
func addSeries(p *plot.Plot, curves []curve, quantity int) error {
	var lines []plot.Plotter
	for i, c := range curves {
		var mean, above, below plotter.XYs
		for j, s := range c.series[quantity] {
			x := float64(c.iterations[j])
			mean, above, below = append(mean, plotter.XY{X: x, Y: s.Mean}), append(above, plotter.XY{X: x, Y: s.Mean + s.SD}), append(below, plotter.XY{X: x, Y: s.Mean - s.SD})
		}
		slices.Reverse(below)
		band, err := plotter.NewPolygon(append(above, below...))
		if err != nil {
			return err
		}
		faint := methodColors[i]
		faint.A = 60
		band.Color, band.Width = faint, 0
		p.Add(band)
		lines = append(lines, &plotter.Line{XYs: mean, LineStyle: methodStyle(i)})
	}
	p.Add(lines...)
	return nil
}
