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

	"gonum.org/v1/plot/palette/moreland"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// mostSitesInFigures is the largest heat map that has room for a figure in each cell.
	mostSitesInFigures = 26
	// mostBlocks bounds the picture of a larger one. Beyond it, a pixel is the mean of several pairs.
	mostBlocks = 512
	shades     = 256
)

// heatMap is the round trips between members, in the order of the ranking.
type heatMap struct {
	// Names has the first site of each block of PerBlock sites.
	Names    []string
	PerBlock int
	// Rows or Picture is set, by the size.
	Rows    [][]heatCell
	Picture template.URL
	Ticks   []heatTick
	// Shades has the colour of each equal step from 0 to TopMS.
	Shades   []string
	TopMS    float64
	Top      string
	Gradient template.CSS
	Inferred bool
}

type heatCell struct {
	Figure, Title, Shade string
	Dark, Inferred       bool
}

type heatTick struct {
	Label   string
	Percent float64
}

func (p Plan) heatMap() (*heatMap, error) {
	var order []int
	for _, name := range slices.Concat(namesOf(p.Ranking), slices.Compact(slices.Sorted(slices.Values(p.Election.Witnesses)))) {
		site, _ := p.Delays.Index(name)
		order = append(order, site)
	}
	h := &heatMap{PerBlock: (len(order) + mostBlocks - 1) / mostBlocks}
	for block := range slices.Chunk(order, h.PerBlock) {
		h.Names = append(h.Names, p.Delays.Name(block[0]))
	}
	means := p.blockMeans(order, h.PerBlock)
	// A few wild figures must not wash out all the rest.
	top := max(slices.Sorted(slices.Values(means))[len(means)*995/1000], 1)
	if h.TopMS, h.Top = clock.Milliseconds(top), p.ms(top); slices.Max(means) > top {
		h.Top += " or more"
	}
	colours, err := h.mixShades()
	if err != nil {
		return nil, err
	}
	picture := image.NewPaletted(image.Rect(0, 0, len(h.Names), len(h.Names)), colours)
	for i, mean := range means {
		picture.Pix[i] = uint8((min(mean, top)*(shades-1) + top/2) / top)
	}
	if len(order) <= mostSitesInFigures {
		p.writeFigures(h, means, picture.Pix)
		return h, nil
	}
	return h, h.draw(picture)
}

func (p Plan) blockMeans(order []int, perBlock int) []time.Duration {
	blocks := (len(order) + perBlock - 1) / perBlock
	blockOf, sizes := make([]int, len(order)), make([]int, blocks)
	for rank, site := range order {
		blockOf[site] = rank / perBlock
		sizes[rank/perBlock]++
	}
	means := make([]time.Duration, blocks*blocks)
	var trips []int64
	for from, block := range blockOf {
		trips = p.Delays.RoundTrips(trips[:0], from)
		for to, trip := range trips {
			means[block*blocks+blockOf[to]] += time.Duration(trip)
		}
	}
	for i := range means {
		pairs := sizes[i/blocks] * sizes[i%blocks]
		if i/blocks == i%blocks {
			pairs -= sizes[i/blocks] // a site and itself are no pair
		}
		means[i] /= time.Duration(max(pairs, 1))
	}
	return means
}

// mixShades runs from light to dark at an even pace, so that the map reads without colour vision too.
func (h *heatMap) mixShades() (color.Palette, error) {
	scale, err := moreland.NewLuminance([]color.Color{
		color.NRGBA{0x14, 0x23, 0x5c, 0xff}, color.NRGBA{0x24, 0x78, 0xb0, 0xff}, color.NRGBA{0x72, 0xc8, 0xbc, 0xff}, color.NRGBA{0xfb, 0xfb, 0xd8, 0xff},
	})
	if err != nil {
		return nil, err
	}
	scale.SetMax(1)
	colours := scale.Palette(shades).Colors()
	slices.Reverse(colours)
	var stops []string
	for i, c := range colours {
		rgb, _ := color.NRGBAModel.Convert(c).(color.NRGBA)
		colours[i] = rgb
		h.Shades = append(h.Shades, fmt.Sprintf("#%02x%02x%02x", rgb.R, rgb.G, rgb.B))
		if i%15 == 0 {
			stops = append(stops, h.Shades[i])
		}
	}
	h.Gradient = template.CSS("linear-gradient(to right," + strings.Join(stops, ",") + ")")
	return colours, nil
}

func (p Plan) writeFigures(h *heatMap, trips []time.Duration, levels []uint8) {
	decimals := 0
	for top := h.TopMS; top < 30 && decimals < 3; top *= 10 {
		decimals++
	}
	for i, from := range h.Names {
		row := make([]heatCell, len(h.Names))
		for j, to := range h.Names {
			if i == j {
				continue
			}
			a, _ := p.Network.Index(from)
			b, _ := p.Network.Index(to)
			_, measured := p.Network.Figure(a, b)
			trip, level := trips[i*len(row)+j], levels[i*len(row)+j]
			row[j] = heatCell{
				Figure: fmt.Sprintf("%.*f", decimals, clock.Milliseconds(trip)), Title: from + " ↔ " + to + ": " + p.ms(trip),
				Shade: h.Shades[level], Dark: level > shades*17/32, Inferred: !measured,
			}
			h.Inferred = h.Inferred || !measured
		}
		h.Rows = append(h.Rows, row)
	}
}

func (h *heatMap) draw(picture image.Image) error {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		return err
	}
	h.Picture = template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes()))
	const mostTicks = 60
	for block := 0; block < len(h.Names); block += (len(h.Names) + mostTicks - 1) / mostTicks {
		label := fmt.Sprintf("%s (%d)", h.Names[block], block*h.PerBlock+1)
		h.Ticks = append(h.Ticks, heatTick{label, 100 * (float64(block) + 0.5) / float64(len(h.Names))})
	}
	return nil
}
