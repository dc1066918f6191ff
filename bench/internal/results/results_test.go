//go:build linux

package results_test

import (
	"encoding/xml"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caucus/caucus/bench/internal/results"
)

type metrics = map[results.Metric]float64

func sampleRun() (run results.Run) {
	var records []results.Record
	add := func(group results.Group, scenario, system string, m metrics) {
		records = append(records, results.Record{Sample: &results.Sample{Order: len(records), Group: group, Scenario: scenario, Network: "wan", System: system, Metrics: m}})
	}
	put := func(name string) {
		run.Put(results.Part{Name: name, Records: records})
		records = nil
	}
	for i := range 10 {
		add(results.Failover, "kill", "caucus", metrics{results.FailoverMs: float64(100 * (10 - i)), results.Recovered: 1, results.Overlapped: 0})
		add(results.Failover, "kill", "etcd", metrics{results.FailoverMs: 2000, results.Recovered: float64(min(i, 1)), results.Overlapped: float64(i % 2)})
	}
	put(results.FailoverPart)

	for _, p := range []struct {
		system            string
		rodeOut, failover float64
	}{{"caucus@250ms", 250, 500}, {"caucus", 750, 1000}, {"etcd", 500, 1500}, {"etcd@2s", 1800, 3000}} {
		add(results.Failover, "isolate", p.system, metrics{results.FailoverMs: p.failover})
		// Luck in the longest outage does not make up for a loss in a shorter one.
		for extra, survived := range map[float64]float64{-100: 1, 0: 1, 100: 0, 200: 1} {
			add(results.Outage, "outage", p.system, metrics{results.OutageMs: p.rodeOut + extra, results.Survived: survived})
		}
	}
	put(results.CurvePart)

	records = []results.Record{{Failed: "churn: no leader"}, {Skipped: "the engine kube"}}
	for _, f := range []results.Figure{{Column: "caucus", Value: 9}, {Column: "caucus", Value: 0.01234}, {Column: "caucus", Value: 1.2345}, {Column: "etcd", Value: 12345.6}} {
		f.Table, f.Row = "Fleet", "crash"
		records = append(records, results.Record{Figure: &f})
	}
	put("fleet")
	return run
}

func wantAll(t *testing.T, got string, wanted ...string) {
	t.Helper()
	got = regexp.MustCompile(" +").ReplaceAllString(got, " ")
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestSavedResultsRewriteOnlyTheirOwnTables(t *testing.T) {
	file := filepath.Join(t.TempDir(), "results.json")
	if err := sampleRun().Save(file); err != nil {
		t.Fatal(err)
	}
	run, err := results.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	got := run.Rewrite(`intro
<!-- failover -->
stale
<!-- end -->
after failover
<!-- curve -->
<!-- end -->
<!-- fleet -->
stale
<!-- end -->
after fleet
<!-- steer -->
kept
<!-- end -->`)
	wantAll(t, got, "intro", "after failover", "after fleet", "kept",
		"(p90) of 10**",
		"| kill, wan | 550 (900) | 2000 (2000), 1 never | 0.28 |",
		"| kill | 0 of 10 | 5 of 10 |",
		"| etcd | 500 | 600 | 1,500 | 750 | 0.50 |",
		"| etcd@2s | 1,800 | 1,900 | 3,000 | – | – |",
		"| crash | 1.23 | 12,346 | 0.00 |",
		"No measurement: churn: no leader.", "Skipped: the engine kube.")
	if strings.Contains(got, "stale") || strings.Contains(got, "idle") || run.Rewrite(got) != got {
		t.Errorf("an old table stands, one has no trials, or a second rewrite changes the page:\n%s", got)
	}
	if run.Failures() == nil {
		t.Error("a failed step is not reported")
	}
	if run.Put(results.Part{Name: "fleet"}); run.Failures() != nil || len(run.Parts) != 3 {
		t.Error("a part that is run again does not replace its earlier results")
	}
}

func TestASystemThatSatATrialOutGetsOneDash(t *testing.T) {
	for group, measured := range map[results.Group]metrics{
		results.Failover:  {results.FailoverMs: 7, results.Recovered: 1},
		results.Partition: {results.OneLeader: 7, results.Changes: 0},
	} {
		var run results.Run
		run.Put(results.Part{Name: results.FailoverPart, Records: []results.Record{
			{Sample: &results.Sample{Order: 0, Group: group, Scenario: "fault", Network: "wan", System: "raft", Metrics: measured}},
			{Sample: &results.Sample{Order: 1, Group: group, Scenario: "fault", Network: "lan", System: "etcd", Metrics: measured}},
		}})
		wantAll(t, run.Rewrite("<!-- failover -->\n<!-- end -->"), "| fault, lan | – | 7")
	}
}

func TestChartsShowTheSystems(t *testing.T) {
	run := sampleRun()
	for _, c := range []struct {
		draw func(results.Theme) ([]byte, error)
		want []string
	}{
		{run.Chart, []string{">550<", ">2000<", ">caucus<", "sans-serif"}},
		{run.Curve, []string{">caucus<", ">etcd<", ">3,000<"}},
	} {
		svg, err := c.draw(results.Dark())
		if err == nil {
			err = xml.Unmarshal(svg, new(struct{}))
		}
		if err != nil {
			t.Fatal(err)
		}
		wantAll(t, string(svg), c.want...)
	}
}
