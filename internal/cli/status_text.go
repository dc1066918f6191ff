package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
)

func printStatus(w io.Writer, status caucus.Status) error {
	fmt.Fprintf(w, "%s\n\n", status.Why)
	if status.Leader != "" {
		fmt.Fprintf(w, "Token       %d\n", status.Token)
		fmt.Fprintf(w, "Lease       %.0f ms\n", status.Lease)
		fmt.Fprintf(w, "Succession  %s\n", cmp.Or(strings.Join(status.Succession, ", "), "nobody"))
	}
	fmt.Fprintf(w, "As seen by  %s, in cluster %s\n", status.Node, status.Cluster)
	if len(status.Nodes) == 0 {
		return nil // an engine's record names nobody
	}
	fmt.Fprintln(w)
	if err := memberTable(status).Print(w); err != nil {
		return err
	}
	notes := slices.Concat(memberNotes(status), linkNotes(status))
	if len(notes) == 0 {
		return nil
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	return err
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
		table.Rows = append(table.Rows, []string{
			node.Name, cmp.Or(node.Address, "-"), string(node.Role), strconv.Itoa(node.Priority), score,
			roundTripText(node.MeanRTT), roundTripText(node.QuorumRTT), roundTripText(toLeader[node.Name]),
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
			notes = append(notes, fmt.Sprintf("%s: %s.", node.Name, node.Trouble))
		}
		if node.Rule != status.Rule && node.Role != caucus.RoleUnreachable && node.Role != caucus.RoleJoining {
			notes = append(notes, fmt.Sprintf("%s has --rule %s, but %s is in force; give every member the same.", node.Name, node.Rule, status.Rule))
		}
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
