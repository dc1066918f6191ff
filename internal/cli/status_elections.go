package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
)

// maxElectionRows keeps the text of a status readable. Its JSON lists more.
const maxElectionRows = 100

// electionTable sums up the elections, unless the status is about one that was named, or the only one.
func electionTable(status caucus.Status) report.Table {
	table := report.Table{Header: []string{"election", "held by", "shards", "unowned", "candidates"}, TextColumns: 2}
	if len(status.Owners) > 0 || len(status.Elections) == 1 && status.Shards == 1 {
		return table
	}
	others := slices.DeleteFunc(slices.Clone(status.Elections), func(e caucus.ElectionStatus) bool { return e.Job != nil })
	for _, e := range others[:min(len(others), maxElectionRows)] {
		var holders []string
		unowned := e.Shards
		for _, name := range slices.Sorted(maps.Keys(e.Holders)) {
			if unowned -= e.Holders[name]; e.Shards > 1 {
				name = fmt.Sprintf("%s (%d)", name, e.Holders[name])
			}
			holders = append(holders, name)
		}
		table.Rows = append(table.Rows, []string{
			e.Name, cmp.Or(listSome(holders), "-"), strconv.Itoa(e.Shards), strconv.Itoa(unowned), strconv.Itoa(e.Candidates),
		})
	}
	return table
}

// jobTable lists the jobs of 'caucus cron'.
func jobTable(status caucus.Status) report.Table {
	table := report.Table{Header: []string{"job", "held by", "schedule", "last run", "result", "next run", "runs", "failed", "skipped"}, TextColumns: 6}
	when := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.Format(time.RFC3339)
	}
	for _, e := range status.Elections {
		if job := e.Job; job != nil {
			table.Rows = append(table.Rows, []string{
				strings.TrimPrefix(e.Name, jobstate.Prefix), cmp.Or(listSome(slices.Collect(maps.Keys(e.Holders))), "-"), printable(job.Schedule),
				when(job.LastRun), printable(cmp.Or(job.Result, "-")), when(job.NextRun), fmt.Sprint(job.Runs), fmt.Sprint(job.Failed), fmt.Sprint(job.Skipped),
			})
		}
	}
	return table
}

// ownerTable lists each owner's shards, in an election that was named and has several.
func ownerTable(status caucus.Status) report.Table {
	table := report.Table{Header: []string{"owner", "shards", "count", "pinned"}, TextColumns: 2}
	if len(status.Owners) < 2 {
		return table
	}
	shards, pinned := map[string][]int{}, map[string]int{}
	for _, owner := range status.Owners {
		if shards[owner.Leader] = append(shards[owner.Leader], owner.Shard); owner.Pin != "" {
			pinned[owner.Leader]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		table.Rows = append(table.Rows, []string{
			cmp.Or(name, "(nobody)"), listSome(ranges(shards[name])), strconv.Itoa(len(shards[name])), strconv.Itoa(pinned[name]),
		})
	}
	return table
}

// ranges writes rising numbers as runs, such as 0-3 and 7.
func ranges(numbers []int) (runs []string) {
	for len(numbers) > 0 {
		length := 1
		for length < len(numbers) && numbers[length] == numbers[0]+length {
			length++
		}
		run := strconv.Itoa(numbers[0])
		if length > 1 {
			run += "-" + strconv.Itoa(numbers[length-1])
		}
		runs, numbers = append(runs, run), numbers[length:]
	}
	return runs
}

// omissionNotes says what the tables leave out.
func omissionNotes(status caucus.Status) (notes []string) {
	if shown := len(electionTable(status).Rows) + len(jobTable(status).Rows); shown > 0 && len(status.Owners) == 0 && shown < status.Totals.Elections {
		notes = append(notes, fmt.Sprintf("%d of %d elections are shown; see --election and --json.", shown, status.Totals.Elections))
	}
	shown := 0
	for _, node := range status.Nodes {
		if node.Client {
			shown++
		}
	}
	if shown > 0 && shown < status.Totals.Clients {
		notes = append(notes, fmt.Sprintf("%d of %d clients are shown.", shown, status.Totals.Clients))
	}
	return notes
}
