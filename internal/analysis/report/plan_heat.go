package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"gonum.org/v1/plot/palette/moreland"

	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/analysis/spread"
	"github.com/caucus/caucus/internal/clock"
)

const (
	// These are the largest heat map that has room for a figure in each cell.
	mostColumnsInFigures = 26
	mostRowsInFigures    = 200
	// mostBlocks bounds each side of a larger one's picture. Beyond it, a pixel is the mean of several pairs.
	mostBlocks = 512
	mostTicks  = 44
	// shades is the number of steps in each of the two scales, which share a palette with "no figure".
	shades = 127
)

// heatMap is each voter's round trip to each member. Its colours are only for the eye: the page looks
// figures up in [figureBook].
type heatMap struct {
	Rows, Columns heatAxis
	// Cells or Picture is set, by the size.
	Cells   [][]heatCell
	Picture template.URL
	// Top is the figure at the dark end of the gradients.
	Top                        string
	Gradient, InferredGradient template.CSS
	Inferred                   bool
	// Gaps says that some square has no figure.
	Gaps bool
}

type heatAxis struct {
	Sites []plan.Site
	// Labels has a name for each site that is short enough to show.
	Labels   []string
	PerBlock int
	Ticks    []heatTick
}

type heatCell struct {
	Figure, Shade  string
	Dark, Inferred bool
}

type heatTick struct {
	Label   string
	Percent float64
}

// heatBlock sums some neighbouring pairs.
type heatBlock struct {
	total           time.Duration
	pairs, inferred int
}

func (b heatBlock) mean() time.Duration { return b.total / time.Duration(max(b.pairs, 1)) }
func (b heatBlock) isInferred() bool    { return 2*b.inferred > b.pairs }

func newHeatAxis(sites []plan.Site) heatAxis {
	axis := heatAxis{Sites: sites, PerBlock: (len(sites) + mostBlocks - 1) / mostBlocks}
	for _, site := range sites {
		axis.Labels = append(axis.Labels, site.Name)
	}
	axis.Labels = shorten(axis.Labels)
	for i := 0; i < len(sites); i += (len(sites) + mostTicks - 1) / mostTicks {
		axis.Ticks = append(axis.Ticks, heatTick{axis.Labels[i], 100 * (float64(i) + 0.5) / float64(len(sites))})
	}
	return axis
}

// LabelWidth is about how many digits wide the longest label is.
func (h *heatMap) LabelWidth() (width int) {
	for _, tick := range slices.Concat(h.Rows.Ticks, h.Columns.Ticks) {
		width = max(width, lipgloss.Width(tick.Label))
	}
	return width + 2
}

func (a heatAxis) blocks() int { return (len(a.Sites) + a.PerBlock - 1) / a.PerBlock }

func (p Plan) heatMap() (*heatMap, error) {
	h := &heatMap{Rows: newHeatAxis(p.Voters), Columns: newHeatAxis(p.Members)}
	blocks := p.sumBlocks(h)
	var means []time.Duration
	for _, block := range blocks {
		means, h.Inferred = append(means, block.mean()), h.Inferred || block.inferred > 0
	}
	// A few wild figures must not wash out all the rest.
	slices.Sort(means)
	top := max(means[len(means)*995/1000], 1)
	if h.Top = p.ms(top); means[len(means)-1] > top {
		h.Top += " or more"
	}
	colours, err := h.mixShades()
	if err != nil {
		return nil, err
	}
	picture := image.NewPaletted(image.Rect(0, 0, h.Columns.blocks(), h.Rows.blocks()), colours)
	for i, block := range blocks {
		picture.Pix[i] = uint8((min(block.mean(), top)*(shades-1) + top/2) / top)
		if block.pairs == 0 {
			picture.Pix[i], h.Gaps = 2*shades, true
		} else if block.isInferred() {
			picture.Pix[i] += shades
		}
	}
	if len(p.Members) <= mostColumnsInFigures && len(p.Voters) <= mostRowsInFigures {
		h.writeFigures(blocks, picture)
		return h, nil
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, picture)
	h.Picture = template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes()))
	return h, err
}

func (p Plan) sumBlocks(h *heatMap) []heatBlock {
	width := h.Columns.blocks()
	blocks := make([]heatBlock, h.Rows.blocks()*width)
	spread.Jobs(h.Rows.blocks(), func(row int) {
		for _, voter := range p.Voters[row*h.Rows.PerBlock : min((row+1)*h.Rows.PerBlock, len(p.Voters))] {
			for column, trip := range p.RoundTrips(voter) {
				block := &blocks[row*width+column/h.Columns.PerBlock]
				block.total, block.pairs = block.total+trip.Time, block.pairs+1
				if trip.Inferred {
					block.inferred++
				}
			}
		}
	})
	return blocks
}

// mixShades returns a scale for measured pairs, another for inferred ones, and no colour. Both run from
// light to dark at an even pace, and blue and orange stay apart without full colour vision.
func (h *heatMap) mixShades() (palette color.Palette, err error) {
	for i, controls := range [][]color.Color{
		{color.NRGBA{0x14, 0x23, 0x5c, 0xff}, color.NRGBA{0x24, 0x78, 0xb0, 0xff}, color.NRGBA{0x72, 0xc8, 0xbc, 0xff}, color.NRGBA{0xee, 0xfb, 0xf0, 0xff}},
		{color.NRGBA{0x6b, 0x1d, 0x05, 0xff}, color.NRGBA{0xd1, 0x60, 0x0a, 0xff}, color.NRGBA{0xff, 0xd9, 0xa0, 0xff}},
	} {
		scale, err := moreland.NewLuminance(controls)
		if err != nil {
			return nil, err
		}
		scale.SetMax(1)
		var stops []string
		for step, c := range slices.Backward(scale.Palette(shades).Colors()) {
			if palette = append(palette, color.NRGBAModel.Convert(c)); step%14 == 0 {
				stops = append(stops, hex(c))
			}
		}
		*[]*template.CSS{&h.Gradient, &h.InferredGradient}[i] = template.CSS("linear-gradient(to right," + strings.Join(stops, ",") + ")")
	}
	return append(palette, color.NRGBA{}), nil
}

func hex(c color.Color) string {
	rgb, _ := color.NRGBAModel.Convert(c).(color.NRGBA)
	return fmt.Sprintf("#%02x%02x%02x", rgb.R, rgb.G, rgb.B)
}

func (h *heatMap) writeFigures(blocks []heatBlock, picture *image.Paletted) {
	cells := make([]heatCell, len(blocks))
	for i, block := range blocks {
		if shade := picture.Palette[picture.Pix[i]]; block.pairs > 0 {
			gray, _ := color.GrayModel.Convert(shade).(color.Gray)
			cells[i] = heatCell{twoDigits(clock.Milliseconds(block.total)), hex(shade), gray.Y < 118, block.isInferred()}
		}
	}
	h.Cells = slices.Collect(slices.Chunk(cells, len(h.Columns.Sites)))
}
