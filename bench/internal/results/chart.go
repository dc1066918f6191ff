//go:build linux

package results

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Theme colours a chart, whose background is clear.
type Theme struct{ ink, muted, peer, ours color.Color }

// Light suits a white page.
func Light() Theme { return Theme{rgb(0x1c2128), rgb(0x59636e), rgb(0xb4bdc7), rgb(0x0b7a5b)} }

// Dark suits a black page.
func Dark() Theme { return Theme{rgb(0xe6eaee), rgb(0x9aa5b1), rgb(0x4d5866), rgb(0x4fd1a5)} }

func rgb(hex uint32) color.Color {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 0xff}
}

const (
	chartWidth  = 660
	margin      = 4
	namesWidth  = 88
	barPitch    = 17
	titleHeight = 36
	noteHeight  = 18
)

// ErrNothingToChart means that a run has none of the scenarios that the chart shows.
var ErrNothingToChart = errors.New("the results lack its trials")

// Chart draws the median failover times as SVG: a row for each of the first two networks, a panel for each fault.
func (r Run) Chart(theme Theme) ([]byte, error) {
	faults := map[string]string{"kill": "Leader killed", "isolate": "Leader cut off", "term": "Planned handover"}
	charted := r.failovers().where(func(s Sample) bool { return faults[s.Scenario] != "" && s.Error == "" })
	if len(charted) == 0 {
		return nil, ErrNothingToChart
	}
	rows := charted.split(func(s Sample) string { return s.Network })
	rows = rows[:min(2, len(rows))]
	rowHeight := func(network samples) vg.Length { return vg.Length(titleHeight + barPitch*len(network.systems())) }
	top := vg.Length(noteHeight)
	for _, network := range rows {
		top += rowHeight(network)
	}
	svg := vgsvg.New(chartWidth, top)
	canvas := draw.New(svg)
	canvas.FillText(lettering(theme.muted, 9), vg.Point{X: margin, Y: noteHeight / 2}, fmt.Sprintf(
		"Milliseconds until another node leads, at default settings: median of %s. Each panel has its own scale.", charted.trials()))
	for _, network := range rows {
		panels, strip := network.split(scenarioLabel), canvas
		strip.Min.Y, strip.Max.Y = top-rowHeight(network), top
		top = strip.Min.Y
		tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadLeft: namesWidth, PadX: 6}
		for j, trials := range panels {
			p, err := panel(trials, network.systems(), faults[trials[0].Scenario]+", "+describe(trials[0].Network), j == 0, theme)
			if err != nil {
				return nil, err
			}
			p.Draw(tiles.At(strip, j, 0))
		}
	}
	return encode(svg)
}

func encode(svg *vgsvg.Canvas) ([]byte, error) {
	var out bytes.Buffer
	_, err := svg.WriteTo(&out)
	// Few readers have Liberation Sans. Arial has the same widths.
	return bytes.ReplaceAll(out.Bytes(), []byte("Liberation Sans"), []byte("Arial,Liberation Sans,sans-serif")), err
}

func describe(network string) string {
	return cmp.Or(map[string]string{"wan": "five regions", "lan": "one switch"}[network], network)
}

func lettering(ink color.Color, size vg.Length) text.Style {
	return text.Style{
		Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		YAlign:  -0.38, // centres digits, which have no descent
		Handler: plot.DefaultTextHandler,
	}
}

// panel draws one scenario's bars, and the systems' names to their left if named is set.
func panel(all samples, systems []string, title string, named bool, theme Theme) (*plot.Plot, error) {
	p := plot.New()
	p.HideAxes()
	p.BackgroundColor = nil
	p.X.Padding, p.Y.Padding = 0, 0
	notes := notes{{0, float64(len(systems)) + 0.15, 0, title, lettering(theme.ink, 11.5)}}
	for place, system := range slices.Backward(systems) {
		y, fill, ink := float64(len(systems)-1-place), theme.peer, theme.muted
		if isCaucus(system) {
			fill, ink = theme.ours, theme.ours
		}
		if named {
			notes = append(notes, note{0, y, margin - namesWidth, system, lettering(ink, 10.5)})
		}
		times := all.of(system).values(FailoverMs)
		if len(times) == 0 {
			continue
		}
		bar, err := plotter.NewBarChart(plotter.Values{times.median()}, barPitch-5)
		if err != nil {
			return nil, err
		}
		bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, y, fill, 0
		p.Add(bar)
		notes = append(notes, note{times.median(), y, 4, fmt.Sprintf("%.0f", times.median()), lettering(ink, 10.5)})
	}
	p.Add(notes)
	p.X.Min, p.X.Max = 0, 1.25*p.X.Max // room for the longest bar's figure
	p.Y.Min, p.Y.Max = -1, float64(len(systems))+1
	return p, nil
}

// notes are text that, unlike [plotter.Labels], may stand outside a plot and takes no room from it.
type notes []note

type note struct {
	x, y  float64
	shift vg.Length
	text  string
	style text.Style
}

func (all notes) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	for _, n := range all {
		c.FillText(n.style, vg.Point{X: x(n.x) + n.shift, Y: y(n.y)}, n.text)
	}
}
