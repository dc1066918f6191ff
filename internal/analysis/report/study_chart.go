package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-analyze/charts/chartdraw"

	"github.com/caucus/caucus/internal/analysis/paper"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

func robustnessChart(figure paper.Figure) (template.HTML, error) {
	return studyChart(figure, drawnStrategies(figure), func(c study.Cell) study.Estimate { return c.RobustnessError })
}

// undefinedRobustness tells which lines robustnessChart lacks.
func undefinedRobustness(figure paper.Figure) string {
	var labels []string
	for _, cell := range figure.Worst() {
		if math.IsNaN(cell.RobustnessError.Value) && slices.Contains(drawnStrategies(figure), cell.Strategy) {
			labels = append(labels, paper.Label(cell.Strategy))
		}
	}
	if len(labels) == 0 {
		return ""
	}
	return " It is undefined for a rule with no error at first: " + strings.Join(labels, ", ") + "."
}

// errorChart leaves out the random leader, whose error would flatten the others' lines.
func errorChart(figure paper.Figure) (template.HTML, error) {
	return studyChart(figure, without(vote.Random, drawnStrategies(figure)), func(c study.Cell) study.Estimate { return c.Error })
}

// randomError tells what errorChart leaves out.
func randomError(figure paper.Figure) string {
	var errors []float64
	for _, cell := range slices.Concat(figure.Rates...) {
		if cell.Rule == vote.Random {
			errors = append(errors, cell.Error.Value)
		}
	}
	if len(errors) == 0 || len(figure.Worst()) == 1 {
		return ""
	}
	return fmt.Sprintf(" R, not drawn, has %.1f to %.1f%%.", slices.Min(errors), slices.Max(errors))
}

// drawnStrategies leaves out plurality, which is not in the paper's figures.
func drawnStrategies(figure paper.Figure) []study.Strategy {
	all := strategiesOf(figure)
	if !slices.ContainsFunc(all, func(s study.Strategy) bool { return s.Rule.HasBallots() && s.Rule != vote.Plurality }) {
		return all
	}
	return without(vote.Plurality, all)
}

// without drops a rule, unless that would leave nothing.
func without(rule vote.Rule, all []study.Strategy) []study.Strategy {
	if rest := slices.DeleteFunc(slices.Clone(all), func(s study.Strategy) bool { return s.Rule == rule }); len(rest) > 0 {
		return rest
	}
	return all
}

// lineClass names a strategy's style in the page's CSS, which also serves the legend and the dark theme.
func lineClass(s study.Strategy) string { return s.Rule.String() + " " + preferenceName(s) }

// studyChart plots one measure against the failure rate, with a band for its 95% interval.
func studyChart(figure paper.Figure, strategies []study.Strategy, measure func(study.Cell) study.Estimate) (template.HTML, error) {
	var bands, lines []chartdraw.Series
	var low, high float64
	for _, strategy := range strategies {
		var x, y, lower, upper []float64
		for _, cell := range slices.Concat(figure.Rates...) {
			if e := measure(cell); cell.Strategy == strategy && !math.IsNaN(e.Value) {
				if math.IsNaN(e.Margin) {
					e.Margin = 0
				}
				x, y = append(x, cell.Fail), append(y, e.Value)
				lower, upper = append(lower, e.Value-e.Margin), append(upper, e.Value+e.Margin)
			}
		}
		if len(x) < 2 {
			continue
		}
		low, high = min(low, slices.Min(lower)), max(high, slices.Max(upper))
		back := slices.Clone(x)
		slices.Reverse(back)
		slices.Reverse(lower)
		bands = append(bands, curve("band "+lineClass(strategy), slices.Concat(x, back), slices.Concat(upper, lower)))
		lines = append(lines, curve("line "+lineClass(strategy), x, y))
	}
	if len(lines) == 0 {
		return `<p class="muted">Nothing to draw: that needs a failure rate above 0, and a defined measure.</p>`, nil
	}
	across, up := roundTicks(0, figure.Worst()[0].Fail), roundTicks(low, high)
	right := across[len(across)-1].Value
	series := []chartdraw.Series{curve("zero", []float64{0, right}, []float64{0, 0})}
	axis, blank := chartdraw.Style{ClassName: "axis", FontStyle: chartdraw.FontStyle{FontSize: 10}}, chartdraw.Style{ClassName: "blank"}
	grid := chartdraw.Style{ClassName: "rule"}
	chart := chartdraw.Chart{
		Width: 520, Height: 290, Canvas: blank, Series: slices.Concat(series, bands, lines),
		Background: chartdraw.Style{ClassName: "blank", Padding: chartdraw.Box{Top: 12, Left: 40, Right: 12, Bottom: 4}},
		XAxis: chartdraw.XAxis{Name: "Links that fail", NameStyle: axis, Style: axis, Ticks: across,
			GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()},
		// The secondary axis is the one on the left, and takes its range from the primary's ticks.
		YAxis:          chartdraw.YAxis{Style: chartdraw.Hidden(), Ticks: up},
		YAxisSecondary: chartdraw.YAxis{Style: axis, Ticks: up, GridMajorStyle: grid, GridMinorStyle: grid, Zero: chartdraw.GridLine{Style: chartdraw.Hidden()}},
	}
	var svg strings.Builder
	err := chart.Render(chartdraw.SVG, &svg)
	return template.HTML(svg.String()), err // It holds no text of the user's.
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
