package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/caucus/caucus/internal/analysis/paper"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

// studyLine is one strategy's measure at each failure rate, with its 95% interval.
type studyLine struct {
	study.Strategy
	x, y, lower, upper []float64
	// covered is how many later lines lie on top of this one. It is drawn wider for each.
	covered int
}

func (l studyLine) reach() float64 { return max(slices.Max(l.y), -slices.Min(l.y)) }

// studyChart is lines that share a scale.
type studyChart struct {
	Caption, title string
	lines          []studyLine
	// steady, if not 0, is how far from 0 a line may stray and count as steady.
	steady float64
}

// linesOf returns the lines of a measure, and the labels of those for which it is undefined.
func linesOf(figure paper.Figure, strategies []study.Strategy, measure func(study.Cell) study.Estimate) (lines []studyLine, undefined []string) {
	for _, strategy := range strategies {
		line := studyLine{Strategy: strategy}
		for _, cell := range figure.Curve(strategy) {
			e := measure(cell)
			if math.IsNaN(e.Margin) {
				e.Margin = 0
			}
			line.x, line.y = append(line.x, cell.Fail), append(line.y, e.Value)
			line.lower, line.upper = append(line.lower, e.Value-e.Margin), append(line.upper, e.Value+e.Margin)
		}
		if math.IsNaN(line.y[0]) {
			undefined = append(undefined, paper.Label(strategy))
		} else if len(line.x) > 1 {
			lines = append(lines, line)
		}
	}
	return lines, undefined
}

// studyCharts returns a figure's robustness and its error, and then any lines that need a scale of their own.
func studyCharts(figure paper.Figure) []studyChart {
	strategies := drawnStrategies(figure)
	robustness := studyChart{Caption: "Robustness by error, the paper's measure: nearer 0 is steadier.", title: "Change in error", steady: paper.SteadyWithin}
	var undefined []string
	robustness.lines, undefined = linesOf(figure, strategies, func(c study.Cell) study.Estimate { return c.RobustnessError })
	if len(undefined) > 0 {
		robustness.Caption += " It is undefined for a rule with no error at first: " + strings.Join(undefined, ", ") + "."
	}
	errors := studyChart{Caption: "Relative error: lower is better.", title: "Relative error"}
	errors.lines, _ = linesOf(figure, strategies, func(c study.Cell) study.Estimate { return c.Error })
	// The random leader is a yardstick, whose error hardly moves.
	if i := slices.IndexFunc(errors.lines, func(l studyLine) bool { return l.Rule == vote.Random }); i >= 0 && len(errors.lines) > 1 {
		errors.Caption += fmt.Sprintf(" R, not drawn, has %.1f to %.1f%%.", slices.Min(errors.lines[i].y), slices.Max(errors.lines[i].y))
		errors.lines = slices.Delete(errors.lines, i, i+1)
	}
	apart := slices.Concat(robustness.splitByScale(), errors.splitByScale())
	charts := append([]studyChart{robustness, errors}, apart...)
	for i := range charts {
		charts[i].uncover()
	}
	return charts
}

// splitByScale moves each line that would flatten those of the rules with ballots to a chart of its own.
func (c *studyChart) splitByScale() (apart []studyChart) {
	var reach float64
	for _, line := range c.lines {
		if line.Rule.HasBallots() {
			reach = max(reach, line.reach(), c.steady)
		}
	}
	var labels []string
	c.lines = slices.DeleteFunc(c.lines, func(line studyLine) bool {
		if reach == 0 || line.reach() <= 2*reach {
			return false
		}
		label := paper.Label(line.Strategy)
		labels, apart = append(labels, label), append(apart, studyChart{c.title + " of " + label + ", on its own scale.", c.title, []studyLine{line}, c.steady})
		return true
	})
	if len(labels) > 0 {
		c.Caption += " See below for " + english.WordSeries(labels, "and") + "."
	}
	return apart
}

// span is the range that a chart must show.
func (c studyChart) span() (low, high float64) {
	low, high = -c.steady, c.steady
	for _, line := range c.lines {
		low, high = min(low, slices.Min(line.lower)), max(high, slices.Max(line.upper))
	}
	return low, high
}

// uncover widens each line that others would hide, and names the lines that are the same.
func (c *studyChart) uncover() {
	low, high := c.span()
	thickness := (high - low) / 80
	named := map[int]bool{}
	for i := range c.lines {
		line := &c.lines[i]
		same := []string{paper.Label(line.Strategy)}
		for j := i + 1; j < len(c.lines); j++ {
			if slices.EqualFunc(line.y, c.lines[j].y, func(a, b float64) bool { return math.Abs(a-b) <= thickness }) {
				line.covered++
			}
			if slices.Equal(line.y, c.lines[j].y) && !named[j] {
				same, named[j] = append(same, paper.Label(c.lines[j].Strategy)), true
			}
		}
		if len(same) > 1 {
			c.Caption += " " + english.WordSeries(same, "and") + " are equal."
		}
	}
}

// drawnStrategies leaves out plurality, which is not in the paper's figures, unless no other rule has ballots.
func drawnStrategies(figure paper.Figure) []study.Strategy {
	all := strategiesOf(figure)
	if !slices.ContainsFunc(all, func(s study.Strategy) bool { return s.Rule.HasBallots() && s.Rule != vote.Plurality }) {
		return all
	}
	return slices.DeleteFunc(all, func(s study.Strategy) bool { return s.Rule == vote.Plurality })
}
