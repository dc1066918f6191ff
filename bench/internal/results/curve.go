//go:build linux

package results

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// point is one system at one setting.
type point struct {
	system, kind string
	// lost holds the outages that ended a term, and rodeOut those that are shorter than all of them.
	rodeOut, lost, failovers values
}

func (p point) measured() bool { return len(p.rodeOut) > 0 && len(p.failovers) > 0 }

func (p point) xy() plotter.XY { return plotter.XY{X: slices.Max(p.rodeOut), Y: p.failovers.median()} }

func (r Run) points() (points []point) {
	own := r.samples(CurvePart)
	own = own.where(func(s Sample) bool { return s.Network == own[0].Network && s.Error == "" })
	all := own.withRepeats(r.samples(FailoverPart))
	for _, system := range own.systems() {
		trials := all.of(system)
		p := point{system: system, failovers: trials.where(func(s Sample) bool { return s.Scenario == "isolate" }).values(FailoverMs)}
		p.kind, _, _ = strings.Cut(system, "@")
		p.lost = trials.where(func(s Sample) bool { return s.Metrics[Survived] == 0 }).values(OutageMs)
		p.rodeOut = slices.DeleteFunc(trials.values(OutageMs), func(ms float64) bool { return len(p.lost) > 0 && ms >= p.lost[0] })
		points = append(points, p)
	}
	return points
}

// line returns the measured points of one kind of system, from left to right.
func line(points []point, kind string) (line plotter.XYs) {
	for _, p := range points {
		if p.kind == kind && p.measured() {
			line = append(line, p.xy())
		}
	}
	slices.SortFunc(line, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	return line
}

// heightAt reads a line at x. To the left of it, the first point stands, since that rides out more.
func heightAt(line plotter.XYs, x float64) (y float64, known bool) {
	switch i := slices.IndexFunc(line, func(p plotter.XY) bool { return p.X >= x }); i {
	case -1:
		return 0, false
	case 0:
		return line[0].Y, true
	default:
		a, b := line[i-1], line[i]
		return a.Y + (b.Y-a.Y)*(x-a.X)/(b.X-a.X), true
	}
}

func (r Run) curveTable() table {
	t := table{
		title:  "Failover after silence, beside the outage ridden out, in ms",
		header: []string{"", "longest ridden out", "shortest that ended a term", "median failover", "Caucus's line at that outage", "Caucus ÷ this"},
	}
	points := r.points()
	for _, p := range points {
		ours, ratio := noFigure, noFigure
		if p.measured() && !isCaucus(p.kind) {
			if y, known := heightAt(line(points, "caucus"), p.xy().X); known {
				ours, ratio = Number(y), fmt.Sprintf("%.2f", y/p.xy().Y)
			}
		}
		t.rows = append(t.rows, []string{p.system, p.rodeOut[max(0, len(p.rodeOut)-1):].cell(), p.lost[:min(1, len(p.lost))].cell(), p.failovers.cell(), ours, ratio})
	}
	return t
}

// Curve draws failover after silence against the outage ridden out, as SVG, with a line for each kind of system.
func (r Run) Curve(theme Theme) ([]byte, error) {
	points := slices.DeleteFunc(r.points(), func(p point) bool { return !p.measured() })
	if len(points) == 0 {
		return nil, ErrNothingToChart
	}
	p := plot.New()
	p.BackgroundColor = nil
	p.Title.Text = "Failover after silence, " + describe(r.samples(CurvePart)[0].Network) + ". Lower is better; a ring marks the default."
	p.X.Label.Text, p.Y.Label.Text = "Longest outage ridden out, measured, ms", "Median time to a new leader, ms"
	restyle := func(style *draw.TextStyle, ink color.Color, size vg.Length) {
		style.Color, style.Font = ink, lettering(ink, size).Font
	}
	restyle(&p.Title.TextStyle, theme.ink, 11.5)
	p.Title.Padding = 10
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		restyle(&axis.Label.TextStyle, theme.muted, 10.5)
		restyle(&axis.Tick.Label, theme.muted, 10)
		axis.Color, axis.Tick.Color, axis.Padding, axis.Label.Padding = theme.peer, theme.peer, 0, 6
		axis.Tick.Marker = plot.TickerFunc(func(_, most float64) (ticks []plot.Tick) {
			for ms := 0.0; ms <= most; ms += 500 {
				ticks = append(ticks, plot.Tick{Value: ms, Label: Number(ms)})
			}
			return ticks
		})
	}
	var names notes
	for i, kind := range labels(points, func(p point) string { return p.kind }) {
		xys := line(points, kind)
		path, dots, err := plotter.NewLinePoints(xys)
		if err != nil {
			return nil, err
		}
		ink := theme.ours
		if !isCaucus(kind) {
			ink = theme.muted
			if i%2 == 1 {
				path.Dashes = []vg.Length{5, 4}
			}
		}
		path.Color, path.Width, dots.GlyphStyle = ink, 1.8, draw.GlyphStyle{Color: ink, Radius: 3, Shape: draw.CircleGlyph{}}
		p.Add(path, dots)
		names = append(names, note{xys[len(xys)-1].X, xys[len(xys)-1].Y, 10, kind, lettering(ink, 11.5)})
		if j := slices.IndexFunc(points, func(p point) bool { return p.system == kind }); j >= 0 {
			p.Add(&plotter.Scatter{XYs: plotter.XYs{points[j].xy()}, GlyphStyle: draw.GlyphStyle{Color: ink, Radius: 6.5, Shape: draw.RingGlyph{}}})
		}
	}
	p.Add(names)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 1.12*p.X.Max, 0, 1.05*p.Y.Max // room for the names
	svg := vgsvg.New(chartWidth, 340)
	p.Draw(draw.Crop(draw.New(svg), margin, -margin, margin, -margin))
	return encode(svg)
}
