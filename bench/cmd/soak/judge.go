//go:build linux

package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"

	"github.com/caucus/caucus/bench/internal/soak/oracle"
	"github.com/caucus/caucus/bench/internal/soak/record"
)

const mostViolationsShown = 20

// judge prints the oracle's report on a soak's directory, and fails if there is a violation.
func judge(dir string) error {
	records, torn, err := record.Read(filepath.Join(dir, recordsFile))
	if err != nil {
		return err
	}
	report := oracle.Judge(records)
	var faults []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(report.Faults)) {
		faults, total = append(faults, fmt.Sprint(kind, " ", report.Faults[kind])), total+report.Faults[kind]
	}
	fmt.Printf("\n%d records over %v, and %d cut short by a kill.\n%d faults: %s.\n\n%s\n",
		len(records), report.Span.Round(time.Second), torn, total, strings.Join(faults, ", "), checksTable(report))
	if len(report.Trends) > 0 {
		fmt.Printf("\n%s\n", trendsTable(report.Trends))
	}
	for _, v := range report.Violations[:min(len(report.Violations), mostViolationsShown)] {
		fmt.Printf("\n%s (\"at\":%d)", v.What, v.At)
	}
	if len(report.Violations) > 0 {
		fmt.Println()
		return fmt.Errorf("%d violations in %s", len(report.Violations), filepath.Join(dir, recordsFile))
	}
	return nil
}

func checksTable(r oracle.Report) *table.Table {
	t := newTable("check", "violations", "on")
	row := func(check oracle.Check, format string, args ...any) {
		others := func(v oracle.Violation) bool { return v.Check != check }
		t.Row(string(check), strconv.Itoa(len(slices.DeleteFunc(slices.Clone(r.Violations), others))), fmt.Sprintf(format, args...))
	}
	row(oracle.NoOverlap, "%d terms; %d library terms made a late write", r.Terms, r.Late)
	row(oracle.TokensRise, "the same")
	row(oracle.CheckpointsKept, "%d writes confirmed, %d not, and %d reads", r.Saved, r.Unconfirmed, r.Loaded)
	row(oracle.TicksOnce, "%d runs; %d ticks did not run", r.Runs, r.Missed)
	row(oracle.Recovers, "%d calm spells; the slowest took %v", len(r.Recoveries), slices.Max(append(r.Recoveries, 0)).Round(time.Millisecond))
	row(oracle.StaysUp, "hosts ran into their CPU limits %d times", r.Throttled)
	if len(r.Trends) > 0 {
		row(oracle.Flat, "the trends below")
	} else {
		t.Row(string(oracle.Flat), "not judged", fmt.Sprint("it takes ", oracle.ShortestTrend))
	}
	return t
}

func trendsTable(trends []oracle.Trend) *table.Table {
	t := newTable("host", "usage", "second quarter", "last quarter", "watched for")
	for _, trend := range trends {
		show := func(value int64) string {
			if trend.Resource == oracle.Descriptors {
				return strconv.FormatInt(value, 10)
			}
			return fmt.Sprintf("%.2f MiB", float64(value)/(1<<20))
		}
		t.Row(trend.Host, string(trend.Resource), show(trend.Early), show(trend.Late), trend.Span.Round(time.Second).String())
	}
	return t
}

func newTable(headers ...string) *table.Table {
	return table.New().Border(lipgloss.MarkdownBorder()).BorderTop(false).BorderBottom(false).
		StyleFunc(func(_, _ int) lipgloss.Style { return lipgloss.NewStyle().Padding(0, 1) }).Headers(headers...)
}
