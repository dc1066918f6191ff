package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-analyze/charts/chartdraw"

	"github.com/caucus/caucus/study"
)

// lineClass names a strategy's style in the page's CSS, which also serves the legend and the dark theme.
func lineClass(s study.Strategy) string { return s.Rule.String() + " " + preferenceName(s) }

// SVG plots the lines against the failure rate, each with a band for its 95% interval.
func (c studyChart) SVG() (template.HTML, error) {
	if len(c.lines) == 0 {
		return `<p class="muted">Nothing to draw: that needs a failure rate above 0, and a defined measure.</p>`, nil
	}
	across, up := roundTicks(0, slices.Max(c.lines[0].x)), roundTicks(c.span())
	right := across[len(across)-1].Value
	series := []chartdraw.Series{curve("zero", []float64{0, right}, []float64{0, 0})}
	if c.steady != 0 {
		series = append(series, band("steady", []float64{0, right}, []float64{-c.steady, -c.steady}, []float64{c.steady, c.steady}))
	}
	for _, line := range c.lines {
		series = append(series, band("band "+lineClass(line.Strategy), line.x, line.lower, line.upper))
	}
	for _, line := range c.lines {
		series = append(series, curve(fmt.Sprintf("line %s under-%d", lineClass(line.Strategy), min(line.covered, 4)), line.x, line.y))
	}
	longest := max(len(up[0].Label), len(up[len(up)-1].Label), len(up[1].Label))
	axis, blank := chartdraw.Style{ClassName: "axis", FontStyle: chartdraw.FontStyle{FontSize: 10}}, chartdraw.Style{ClassName: "blank"}
	grid := chartdraw.Style{ClassName: "rule"}
	chart := chartdraw.Chart{
		Width: 440, Height: 280, Canvas: blank, Series: series,
		Background: chartdraw.Style{ClassName: "blank", Padding: chartdraw.Box{Top: 12, Left: 36 + 9*longest, Right: 16, Bottom: 4}},
		XAxis: chartdraw.XAxis{Name: "Links that fail", NameStyle: axis, Style: axis, Ticks: across,
			GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()},
		// The secondary axis is the one on the left, and takes its range from the primary's ticks.
		YAxis:          chartdraw.YAxis{Style: chartdraw.Hidden(), Ticks: up},
		YAxisSecondary: chartdraw.YAxis{Style: axis, Ticks: up, GridMajorStyle: grid, GridMinorStyle: grid, Zero: chartdraw.GridLine{Style: chartdraw.Hidden()}},
	}
	var svg strings.Builder
	err := chart.Render(chartdraw.SVG, &svg)
	// The library would put the title of this axis over its ticks.
	title := `<text transform="translate(14 122) rotate(-90)" text-anchor="middle">` + c.title + "</text></svg>"
	return template.HTML(strings.Replace(svg.String(), "</svg>", title, 1)), err // It holds no text of the user's.
}

func band(class string, x, lower, upper []float64) chartdraw.Series {
	backX, backY := slices.Clone(x), slices.Clone(lower)
	slices.Reverse(backX)
	slices.Reverse(backY)
	return curve(class, slices.Concat(x, backX), slices.Concat(upper, backY))
}

func curve(class string, x, y []float64) chartdraw.Series {
	return chartdraw.ContinuousSeries{XValues: x, YValues: y, Style: chartdraw.Style{ClassName: class}}
}

// roundTicks spans a range of percentages in steps of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []chartdraw.Tick) {
	const mostSteps = 7
	high = max(high, low+0.1)
	step := math.Pow10(int(math.Floor(math.Log10((high - low) / mostSteps))))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > mostSteps {
			step *= factor
		}
	}
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		value := rounded(i*step, 6)
		ticks = append(ticks, chartdraw.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', -1, 64) + "%"})
	}
	return ticks
}
