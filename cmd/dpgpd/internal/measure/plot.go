package measure

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// PlotFormats are the file extensions that Plot takes.
var PlotFormats = []string{"svg", "png", "pdf"}

// PlotSignature ends each plot, so that the next may replace it. It is a comment in SVG, and lies past the end of a PNG or a PDF.
const PlotSignature = "<!-- dpgpd -->\n"

// Plot draws throughput against batch: a panel for each problem and stage, and a line for each backend.
func Plot(w io.Writer, format string, rows []Row) error {
	panels := groupBy(rows, func(r Row) string { return r.Problem + ": " + r.Stage })
	tiles := draw.Tiles{Cols: min(len(panels), 2), Rows: (len(panels) + 1) / 2, PadX: 20, PadY: 20, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 8}
	canvas, err := draw.NewFormattedCanvas(vg.Length(tiles.Cols)*8*vg.Inch, vg.Length(tiles.Rows)*4*vg.Inch, format)
	if err != nil {
		return err
	}
	for i, group := range panels {
		p, legend, err := panel(group)
		if err != nil {
			return err
		}
		tile := tiles.At(draw.New(canvas), i%tiles.Cols, i/tiles.Cols)
		legend.Draw(tile)
		p.Draw(draw.Crop(tile, 0, -legend.Rectangle(tile).Size().X-10, 0, 0))
	}
	if _, err = canvas.WriteTo(w); err == nil {
		_, err = io.WriteString(w, PlotSignature)
	}
	return err
}

func panel(rows group) (*plot.Plot, plot.Legend, error) {
	p, legend := plot.New(), plot.NewLegend()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text, legend.Top = rows.name, "batch", "million steps per second", true
	p.Add(plotter.NewGrid())
	for i, series := range groupBy(rows.rows, func(r Row) string {
		return fmt.Sprintf("%s %s, %s, threads: %d", r.Backend, r.Device, r.Precision, r.Threads)
	}) {
		var points plotter.XYs
		for _, r := range series.rows {
			points = append(points, plotter.XY{X: float64(r.Batch), Y: r.StepsPerSecond / 1e6})
		}
		line, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return nil, legend, err
		}
		line.Color, marks.Color, marks.Shape = plotutil.DarkColors[i%len(plotutil.DarkColors)], plotutil.DarkColors[i%len(plotutil.DarkColors)], plotutil.Shape(i/2)
		p.Add(line, marks)
		legend.Add(series.name, line, marks)
	}
	logAxis(&p.X, 4)
	logAxis(&p.Y, 10)
	return p, legend, nil
}

// logAxis widens an axis to whole powers of base, and marks them.
func logAxis(axis *plot.Axis, base float64) {
	const rounding = 1e-9
	low := math.Floor(math.Log(axis.Min)/math.Log(base) + rounding)
	high := max(math.Ceil(math.Log(axis.Max)/math.Log(base)-rounding), low+1)
	var ticks plot.ConstantTicks
	for power := low; power <= high; power++ {
		value := math.Pow(base, power)
		ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', int(max(-power, 0)), 64)})
	}
	axis.Scale, axis.Tick.Marker, axis.Min, axis.Max = plot.LogScale{}, ticks, ticks[0].Value, ticks[len(ticks)-1].Value
}

type group struct {
	name string
	rows []Row
}

// groupBy keeps the order in which names first appear.
func groupBy(rows []Row, name func(Row) string) (groups []group) {
	for _, r := range rows {
		at := slices.IndexFunc(groups, func(g group) bool { return g.name == name(r) })
		if at < 0 {
			at, groups = len(groups), append(groups, group{name: name(r)})
		}
		groups[at].rows = append(groups[at].rows, r)
	}
	return groups
}
