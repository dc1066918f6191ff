package demo

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/clock"
)

const pageWidth = 78

// story puts the tour into words and tables. It keeps the first error of its writer.
type story struct {
	w     io.Writer
	steps int
	err   error
}

func (s *story) line(text string) {
	_, err := lipgloss.Fprintln(s.w, text)
	s.err = cmp.Or(s.err, err)
}

func (s *story) say(format string, args ...any) {
	s.line(lipgloss.Wrap(fmt.Sprintf(format, args...), pageWidth, ""))
}

func (s *story) table(table report.Table) {
	s.line("")
	s.err = cmp.Or(s.err, table.Print(s.w))
	s.line("")
}

func (s *story) heading(text string) {
	s.line("\n" + lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Cyan).Render(text))
}

func stress(text string) string { return lipgloss.NewStyle().Bold(true).Render(text) }

func faint(text string) string { return lipgloss.NewStyle().Faint(true).Render(text) }

func ms[T ~float64](value T) string { return fmt.Sprintf("%.0f ms", value) }

func spell(d time.Duration) string { return stress(ms(clock.Milliseconds(d))) }

func (s *story) open() {
	s.say("%s: five real nodes in this process, on the delays of five AWS regions.", stress("Caucus"))
	for line := range strings.SplitSeq(lipgloss.Wrap("The delays are emulated from "+delay.AWSCredit+".", pageWidth, ""), "\n") {
		s.line(faint(line))
	}
}

func (s *story) step(title string) {
	s.steps++
	s.heading(fmt.Sprintf("%d. %s", s.steps, title))
}

func (s *story) election(e Election, took time.Duration) {
	s.say("Each node measures its round trips, and ranks the others by them.")
	s.table(ballotTable(e))
	s.say("A candidate gets a point for each rival that it beats on each ballot.")
	s.table(rankingTable(e))
	s.say("%s leads, %s after the start.\nIts mean round trip is %s, which is %s below a random pick's %s.",
		stress(e.Leader), spell(took), ms(e.MeanRTT), stress(fmt.Sprintf("%.0f%%", 100*(1-e.MeanRTT/e.Random))), ms(e.Random))
}

func ballotTable(e Election) report.Table {
	table := report.Table{Header: []string{"voter", "1st", "2nd", "3rd", "4th"}, TextColumns: 5}
	for _, node := range e.Nodes {
		row := []string{node.Name}
		for i, choice := range node.Ballot {
			row = append(row, choice+"\n"+faint(ms(node.BallotRTT[i])))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func rankingTable(e Election) report.Table {
	table := report.Table{
		Header: []string{"candidate", "points", "mean round trip", "quorum round trip"}, TextColumns: 1,
		Highlight: func(row int) bool { return e.Nodes[row].Name == e.Leader },
	}
	for _, node := range e.Nodes {
		points := "-"
		if node.Score != nil {
			points = fmt.Sprint(*node.Score)
		}
		table.Rows = append(table.Rows, []string{node.Name, points, ms(node.MeanRTT), ms(node.QuorumRTT)})
	}
	return table
}

func (s *story) failover(before, after caucus.Status, took, clearance time.Duration) {
	place := "which was next in line"
	if next := before.Succession[0]; next != after.Leader {
		place = "ahead of " + next
	}
	s.say("%s, %s, takes over in %s.", stress(after.Leader), place, spell(took))
	if clearance >= 0 {
		s.say("By then %s had been unable to act for %s.", before.Leader, ms(clock.Milliseconds(clearance)))
	}
}

func (s *story) relayed(before, after caucus.Status, relay string, watched time.Duration) {
	s.say("The leader has lost its direct majority, so %s relays for it.", relay)
	if after.Token == before.Token {
		s.say("%.1f s later %s still leads, in the same term.", watched.Seconds(), stress(after.Leader))
	} else {
		s.say("Its term ended even so, and %s leads in a new one.", stress(after.Leader))
	}
}

func (s *story) mended(after caucus.Status, took time.Duration, sameTerm bool) {
	outcome := "stays the leader"
	if !sameTerm {
		outcome = "leads, in a new term"
	}
	s.say("All five are back in touch in %s, and %s %s.", spell(took), after.Leader, outcome)
}

func (s *story) spread(owners []string, took time.Duration) {
	s.say("Every node stands for them all. They are spread evenly in %s.", spell(took))
	s.table(shardTable(owners, owners))
}

func (s *story) moved(before, after []string, took time.Duration) {
	moves := 0
	for shard := range after {
		if before[shard] != after[shard] {
			moves++
		}
	}
	s.say("The shards are even again in %s. %d of the %d have moved, marked *.", spell(took), moves, len(after))
	s.table(shardTable(before, after))
}

func shardTable(before, after []string) report.Table {
	table := report.Table{Header: []string{"owner", "shards"}, TextColumns: 2}
	for _, name := range regions() {
		var held []string
		for shard, owner := range after {
			if owner == name && before[shard] == name {
				held = append(held, fmt.Sprintf("%2d ", shard))
			} else if owner == name {
				held = append(held, stress(fmt.Sprintf("%2d*", shard)))
			}
		}
		table.Rows = append(table.Rows, []string{name, cmp.Or(strings.Join(held, " "), faint("none"))})
	}
	return table
}

func (s *story) close(r Result) {
	s.heading("What each step measured")
	table := report.Table{
		Header: []string{"step", "leader", "timed until", "took", "new terms", "overlap"}, TextColumns: 3,
		Highlight: func(row int) bool { return row > 0 && r.Steps[row].Token != r.Steps[row-1].Token },
	}
	for _, step := range r.Steps {
		table.Rows = append(table.Rows, []string{
			step.Name, step.Leader, step.Until, ms(step.Took), strconv.Itoa(step.NewTerms), ms(step.Overlap),
		})
	}
	s.table(table)
	if r.Check() == nil {
		s.say("%s: each of the %d terms began after the one before it on its shard was over, and had a higher token.", stress("No overlap"), r.Terms)
		s.say("\nTo break things yourself: caucus demo --http :8080")
	}
}
