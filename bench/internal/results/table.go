//go:build linux

package results

import (
	"fmt"
	"io"
	"slices"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
)

// section is one table, with a column for each system.
type section struct {
	title string
	rows  []row
}

type row struct {
	label string
	from  samples
	cell  func(samples) string
}

// Print writes the comparison, for a terminal or as Markdown.
func (r Run) Print(w io.Writer, markdown bool) error {
	for _, s := range r.sections() {
		s.rows = slices.DeleteFunc(s.rows, func(row row) bool { return len(row.from) == 0 })
		if len(s.rows) == 0 {
			continue
		}
		t := table.New().Headers(append([]string{""}, r.Systems...)...).StyleFunc(cellStyle).BorderTop(false).BorderBottom(false)
		for _, row := range s.rows {
			cells := []string{row.label}
			for _, system := range r.Systems {
				cells = append(cells, row.cell(row.from.of(system)))
			}
			t.Row(cells...)
		}
		title := lipgloss.NewStyle().Bold(true).Render(s.title)
		if markdown {
			title = "### " + s.title + "\n"
			t.Border(lipgloss.MarkdownBorder())
		} else {
			t.BorderLeft(false).BorderRight(false).BorderColumn(false)
		}
		if _, err := lipgloss.Fprintf(w, "%s\n%s\n\n", title, t); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(w, "Measured on %s, on %s, with %d clusters at once and seed %d. The tuned election timeout is %v.\n",
		r.Date.Format("2 January 2006"), r.Machine, r.Settings.Parallel, r.Settings.Seed, r.Settings.Tuned)
	return err
}

func cellStyle(_, column int) lipgloss.Style {
	if column == 0 {
		return lipgloss.NewStyle().Padding(0, 1)
	}
	return lipgloss.NewStyle().Padding(0, 1).Align(lipgloss.Right)
}

func (r Run) sections() []section {
	all := samples(r.Samples)
	failovers, windows := all.in(Failover), all.in(Partition, Noise)
	outages, placements, idle := all.in(Outage), all.in(Placement), all.in(Idle)
	return []section{
		{fmt.Sprintf("Time to a new leader: median ms (p90) of %s", failovers.trials()), byScenario(failovers, failoverTime)},
		{"Trials in which two nodes believed that they led", append(byScenario(failovers, share(Overlapped)),
			row{"all other faults", all.in(Partition, Noise, Outage), share(Overlapped)})},
		{"Trials in which the leader rode out being cut off", append(byScenario(outages, share(Survived)),
			row{"longest ridden out every time, ms", outages, longestOutage})},
		{fmt.Sprintf("Time with one leader: mean %% of %s × %v (changes of leader in all)", windows.trials(), r.Settings.Window),
			byScenario(windows, availability)},
		{fmt.Sprintf("Placement, over %s starts", placements.trials()), []row{
			{"mean round trip to the leader, ms", placements, figure("%.1f", LeaderRTT, values.mean)},
			{"the same to the best node", placements, figure("%.1f", BestRTT, values.mean)},
		}},
		{fmt.Sprintf("Idle leader: median of %s", idle.trials()), []row{
			{"% of a core", idle, figure("%.1f", CPU, values.median)},
			{"resident MiB", idle, figure("%.0f", Memory, values.median)},
			{"kB sent a second", idle, figure("%.1f", Traffic, values.median)},
			{"its helpers' % of a core", idle, figure("%.1f", HelperCPU, values.median)},
			{"its helpers' resident MiB", idle, figure("%.0f", HelperMem, values.median)},
		}},
		{"Checks", []row{
			{"trials in which a token did not rise", all, share(TokensFell)},
			{"trials that gave no measurement", all, unmeasured},
			{"% of packets delivered over 5 ms late", all, latePackets},
		}},
	}
}

func scenarioLabel(s Sample) string { return s.Scenario + ", " + s.Network }

// trials says how many measurements stand behind each figure, which is fewer than were asked for
// if some failed or the run was cut short.
func (all samples) trials() string {
	least, most := len(all), 0
	measured := all.where(func(s Sample) bool { return s.Error == "" })
	for _, cell := range measured.split(func(s Sample) string { return s.System + " " + scenarioLabel(s) }) {
		least, most = min(least, len(cell)), max(most, len(cell))
	}
	if least < most {
		return fmt.Sprintf("%d to %d", least, most)
	}
	return fmt.Sprint(most)
}

func byScenario(all samples, cell func(samples) string) (rows []row) {
	for _, part := range all.split(scenarioLabel) {
		rows = append(rows, row{scenarioLabel(part[0]), part, cell})
	}
	return rows
}

const noFigure = "–"

func figure(format string, metric Metric, summarise func(values) float64) func(samples) string {
	return func(all samples) string {
		if v := all.values(metric); len(v) > 0 {
			return fmt.Sprintf(format, summarise(v))
		}
		return noFigure
	}
}

func share(metric Metric) func(samples) string {
	return func(all samples) string {
		if v := all.values(metric); len(v) > 0 {
			return fmt.Sprintf("%.0f of %d", v.sum(), len(v))
		}
		return noFigure
	}
}

func failoverTime(all samples) string {
	cell := figure("%.0f", FailoverMs, values.median)(all) + figure(" (%.0f)", FailoverMs, values.p90)(all)
	if recovered := all.values(Recovered); int(recovered.sum()) < len(recovered) {
		cell += fmt.Sprintf(", %d never", len(recovered)-int(recovered.sum()))
	}
	return cell
}

func availability(all samples) string {
	return figure("%.1f", OneLeader, values.mean)(all) + figure(" (%.0f)", Changes, values.sum)(all)
}

// longestOutage is the longest that every trial survived, with every shorter one.
func longestOutage(all samples) string {
	lost := all.where(func(s Sample) bool { return s.Error == "" && s.Metrics[Survived] == 0 }).values(OutageMs)
	safe := all.where(func(s Sample) bool { return len(lost) == 0 || s.Metrics[OutageMs] < lost[0] })
	return figure("%.0f", OutageMs, slices.Max)(safe)
}

func unmeasured(all samples) string {
	return fmt.Sprintf("%d of %d", len(all.where(func(s Sample) bool { return s.Error != "" })), len(all))
}

func latePackets(all samples) string {
	var delivered, late int64
	for _, s := range all {
		delivered += s.Packets.Delivered
		late += s.Packets.Late
	}
	return fmt.Sprintf("%.1f", 100*float64(late)/float64(max(delivered, 1)))
}
