//go:build linux

package results

import (
	"fmt"
	"slices"
)

// row is one of a table that has a column for each system.
type row struct {
	label string
	from  samples
	cell  func(samples) string
}

// bySystem leaves out the rows that have no trials.
func bySystem(title string, systems []string, rows ...row) table {
	t := table{title: title, header: append([]string{""}, systems...)}
	for _, row := range rows {
		cells := []string{row.label}
		for _, system := range systems {
			cells = append(cells, row.cell(row.from.of(system)))
		}
		if len(row.from) > 0 {
			t.rows = append(t.rows, cells)
		}
	}
	return t
}

// failovers are the trials of the failover part, with those of the curve that repeat them.
func (r Run) failovers() samples {
	return r.samples(FailoverPart).in(Failover).withRepeats(r.samples(CurvePart))
}

// withRepeats adds those of some other trials that have the system, scenario and network of one of these.
func (all samples) withRepeats(others samples) samples {
	return slices.Concat(all, others.where(func(other Sample) bool {
		return slices.ContainsFunc(all, func(s Sample) bool { return s.System == other.System && scenarioLabel(s) == scenarioLabel(other) })
	}))
}

// trialTables sums up a part's trials.
func trialTables(all samples) []table {
	systems, failovers, windows, idle := all.systems(), all.in(Failover), all.in(Partition, Noise), all.in(Idle)
	times := bySystem(fmt.Sprintf("Time to a new leader: median ms (p90) of %s", failovers.trials()), systems, byScenario(failovers, failoverTime)...)
	times.addRatio(func(row int, system string) values {
		return failovers.split(scenarioLabel)[row].of(system).values(FailoverMs)
	})
	var overlaps, placements []row
	for _, trials := range failovers.split(func(s Sample) string { return s.Scenario }) {
		overlaps = append(overlaps, row{trials[0].Scenario, trials, share(Overlapped)})
	}
	for _, trials := range failovers.split(func(s Sample) string { return s.Network }) {
		label := trials[0].Network + figure(", where the best node has %.1f", BestRTT, values.mean)(trials)
		placements = append(placements, row{label, trials, figure("%.1f", LeaderRTT, values.mean)})
	}
	return []table{
		times,
		bySystem("Trials in which two nodes believed that they led", systems, overlaps...),
		bySystem("Mean round trip to the leader before the fault, ms", systems, placements...),
		bySystem(fmt.Sprintf("Time with one leader: mean %% of %s (changes of leader in all)", windows.trials()), systems,
			append(byScenario(windows, availability), row{"trials with two leaders", windows, share(Overlapped)})...),
		bySystem(fmt.Sprintf("An idle leader: median of %s", idle.trials()), systems,
			row{"% of a core", idle, figure("%.1f", CPU, values.median)},
			row{"resident MiB", idle, figure("%.0f", Memory, values.median)},
			row{"kB sent a second", idle, figure("%.1f", Traffic, values.median)},
			row{"its guard's % of a core", idle, figure("%.1f", HelperCPU, values.median)},
			row{"its guard's resident MiB", idle, figure("%.0f", HelperMem, values.median)}),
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
	times := all.values(FailoverMs)
	if len(times) == 0 {
		return noFigure
	}
	cell := fmt.Sprintf("%.0f (%.0f)", times.median(), times.p90())
	if recovered := all.values(Recovered); int(recovered.sum()) < len(recovered) {
		cell += fmt.Sprintf(", %d never", len(recovered)-int(recovered.sum()))
	}
	return cell
}

func availability(all samples) string {
	if len(all.values(Changes)) == 0 {
		return noFigure
	}
	return figure("%.1f", OneLeader, values.mean)(all) + figure(" (%.0f)", Changes, values.sum)(all)
}

func latePackets(all samples) string {
	var delivered, late int64
	for _, s := range all {
		delivered += s.Packets.Delivered
		late += s.Packets.Late
	}
	if delivered == 0 {
		return noFigure
	}
	return fmt.Sprintf("%.1f%%", 100*float64(late)/float64(delivered))
}
