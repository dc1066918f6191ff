//go:build linux

package results_test

import (
	"encoding/xml"
	"regexp"
	"strings"
	"testing"

	"github.com/caucus/caucus/bench/internal/results"
)

func sampleRun() results.Run {
	run := results.Run{Systems: []string{"caucus", "etcd"}}
	add := func(group results.Group, scenario, system string, metrics map[results.Metric]float64) {
		run.Samples = append(run.Samples, results.Sample{Group: group, Scenario: scenario, Network: "wan", System: system, Metrics: metrics})
	}
	for i := range 10 {
		add(results.Failover, "kill", "caucus", map[results.Metric]float64{results.FailoverMs: float64(100 * (10 - i)), results.Recovered: 1, results.Overlapped: 0})
		add(results.Failover, "kill", "etcd", map[results.Metric]float64{results.FailoverMs: 2000, results.Recovered: float64(min(i, 1)), results.Overlapped: float64(i % 2)})
	}
	// Luck at 500 ms does not make up for a loss at 350.
	for ms, survived := range map[float64]float64{150: 1, 250: 1, 350: 0, 500: 1} {
		add(results.Outage, "outage", "caucus", map[results.Metric]float64{results.OutageMs: ms, results.Survived: survived})
		add(results.Outage, "outage", "etcd", map[results.Metric]float64{results.OutageMs: ms, results.Survived: 1})
	}
	run.Samples = append(run.Samples, results.Sample{Group: results.Outage, Scenario: "outage", Network: "wan", System: "etcd", Error: "no leader"})
	return run
}

func TestMarkdownSummarisesTheSamples(t *testing.T) {
	var out strings.Builder
	if err := sampleRun().Print(&out, true); err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(" +").ReplaceAllString(out.String(), " ")
	for _, want := range []string{
		"(p90) of 10\n",
		"| kill, wan | 550 (900) | 2000 (2000), 1 never |",
		"| kill, wan | 0 of 10 | 5 of 10 |",
		"every time, ms | 250 | 500 |",
		"no measurement | 0 of 14 | 1 of 15 |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "Idle") {
		t.Errorf("there is a table for a scenario that did not run:\n%s", got)
	}
}

func TestChartShowsTheMedians(t *testing.T) {
	svg, err := sampleRun().Chart(results.Dark())
	if err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(svg, new(struct{})); err != nil {
		t.Error(err)
	}
	for _, want := range []string{">550<", ">2000<", ">caucus<", "sans-serif"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the chart lacks %s", want)
		}
	}
}
