package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
)

// maxElectionRows keeps the text of a status readable. Its JSON lists more.
const maxElectionRows = 100

// electionTable sums up the elections, unless the status is about one that was named, or the only one.
func electionTable(status caucus.Status) report.Table {
	table := report.Table{Header: []string{"election", "held by", "shards", "unowned", "candidates"}, TextColumns: 2}
	if len(status.Owners) > 0 || len(status.Elections) == 1 && status.Shards == 1 {
		return table
	}
	for _, e := range status.Elections[:min(len(status.Elections), maxElectionRows)] {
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
	if shown := len(electionTable(status).Rows); shown > 0 && shown < status.Totals.Elections {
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
