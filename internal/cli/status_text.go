package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
)

func printStatus(w io.Writer, status caucus.Status) error {
	fmt.Fprintf(w, "%s\n\n", printable(status.Why))
	for _, fact := range statusFacts(status) {
		fmt.Fprintf(w, "%-11s %s\n", fact[0], printable(fact[1]))
	}
	for _, table := range []report.Table{memberTable(status), ownerTable(status), electionTable(status), jobTable(status)} {
		if len(table.Rows) == 0 {
			continue
		}
		fmt.Fprintln(w)
		if err := table.Print(w); err != nil {
			return err
		}
	}
	notes := slices.Concat(memberNotes(status), omissionNotes(status), linkNotes(status))
	if len(notes) == 0 {
		return nil
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	return err
}

func statusFacts(status caucus.Status) (facts [][2]string) {
	add := func(name, value string) { facts = append(facts, [2]string{name, value}) }
	if status.Leader != "" {
		add("Token", strconv.FormatUint(status.Token, 10))
	}
	if status.Advertise != "" {
		add("Advertise", status.Advertise)
	}
	if status.Lease > 0 && (status.Leader != "" || status.Shards > 1) {
		add("Lease", fmt.Sprintf("%.0f ms", status.Lease))
		add("Rides out", fmt.Sprintf("%.0f ms, with %.0f ms to stop", status.RideOut, status.StopTime))
	}
	if status.Leader != "" {
		add("Succession", cmp.Or(listSome(status.Succession), "nobody"))
	}
	add("As seen by", status.Node+", in cluster "+status.Cluster)
	return facts
}

// printable keeps another process's text from moving the cursor or starting a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(text))
}

// listSome joins as many items as fit a line.
func listSome(items []string) string {
	const longest = 8
	if len(items) > longest {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:longest], ", "), len(items)-longest)
	}
	return strings.Join(items, ", ")
}

func memberTable(status caucus.Status) report.Table {
	table := report.Table{
		Header:      []string{"member", "address", "role", "priority", status.Rule.String() + " score", "mean RTT", "quorum RTT", "to leader"},
		TextColumns: 3,
		Highlight:   func(row int) bool { return status.Nodes[row].Name == status.Leader },
	}
	toLeader := map[string]caucus.Millis{}
	for _, link := range status.Links {
		switch status.Leader {
		case link.From:
			toLeader[link.To] = link.RTT
		case link.To:
			toLeader[link.From] = link.RTT
		}
	}
	for _, node := range status.Nodes {
		score := "-"
		if node.Score != nil {
			score = strconv.FormatFloat(*node.Score, 'f', 1, 64)
		}
		address, last := cmp.Or(node.Address, "-"), roundTripText(toLeader[node.Name])
		if node.Address == "" && len(status.Nodes) > 1 {
			table.Header[0] = "node"
		}
		if node.Client {
			address, last = "(client)", "-"
		}
		if status.Totals.Shards > 1 {
			table.Header[len(table.Header)-1], last = "holds", strconv.Itoa(node.Held)
		}
		table.Rows = append(table.Rows, []string{
			node.Name, address, string(node.Role), strconv.Itoa(node.Priority), score,
			roundTripText(node.MeanRTT), roundTripText(node.QuorumRTT), last,
		})
	}
	return table
}

func roundTripText(rtt caucus.Millis) string {
	if rtt == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f ms", rtt)
}

func memberNotes(status caucus.Status) (notes []string) {
	for _, node := range status.Nodes {
		if node.Trouble != "" {
			notes = append(notes, fmt.Sprintf("%s: %s.", node.Name, printable(node.Trouble)))
		}
		if node.Unhealthy != "" {
			notes = append(notes, fmt.Sprintf("%s is unhealthy: %s.", node.Name, printable(node.Unhealthy)))
		}
		if demotion := node.Demotion; demotion != nil {
			notes = append(notes, fmt.Sprintf("%s goes to the back until %s, because its work failed %d times in a row: %s.",
				node.Name, demotion.Until.Local().Format(time.TimeOnly), demotion.Failures, printable(demotion.Detail)))
		}
		if node.Rule != status.Rule && (node.Role == caucus.RoleCandidate || node.Role == caucus.RoleLeader) {
			notes = append(notes, fmt.Sprintf("%s has --rule %s, but %s is in force; give every member the same.", node.Name, node.Rule, status.Rule))
		}
	}
	if len(status.Drained) > 0 {
		notes = append(notes, fmt.Sprintf("Drained, until 'caucus undrain': %s.", listSome(status.Drained)))
	}
	return notes
}

// linkNotes lists the links that do not work. Those of a member with no other kind are one note.
func linkNotes(status caucus.Status) (notes []string) {
	linked := map[string]bool{status.Node: true}
	for _, link := range status.Links {
		if link.State != caucus.LinkDead {
			linked[link.From], linked[link.To] = true, true
		}
	}
	for _, node := range status.Nodes {
		if !linked[node.Name] && node.Address != "" {
			notes = append(notes, fmt.Sprintf("Every link to %s is dead.", node.Name))
		}
	}
	for _, link := range status.Links {
		switch {
		case !linked[link.From] || !linked[link.To]:
		case link.State == caucus.LinkRelayed:
			notes = append(notes, fmt.Sprintf("The link between %s and %s is dead: relayed through %s, in %s.",
				link.From, link.To, strings.Join(link.Via, ", "), roundTripText(link.RTT)))
		case link.State == caucus.LinkDead:
			notes = append(notes, fmt.Sprintf("The link between %s and %s is dead, with no way round.", link.From, link.To))
		}
	}
	if len(notes) == 0 && len(status.Links) > 0 {
		return []string{"Every link works."}
	}
	return notes
}
