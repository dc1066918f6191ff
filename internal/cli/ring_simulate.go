package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/ring"
)

// maxJSONTrace is the largest ring whose n² deliveries are held in memory, to print one object.
const maxJSONTrace = 500

type ringSimulateFlags struct {
	size                              int
	ids, start                        []string
	initiators, counter, delays, html string
	seed                              uint64
	trace, json                       bool
}

func newRingSimulateCommand() *cobra.Command {
	var f ringSimulateFlags
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Simulate All-the-Way on any ring, and compare its costs with the formulas",
		Long: `Simulate All-the-Way: every node sends its ID around a one-way ring, forwards the others, and
keeps the least. Prints the leader, messages, bits and time beside their formulas.`,
		Example: `  caucus ring simulate --ids 3,1,2 --start 2 --trace
  caucus ring simulate --size 6 --initiators 2 --delays random --html ring.html`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			simulation, err := f.simulation(cmd.Flags().Changed)
			if err != nil {
				return usageErrorf("%w", err)
			}
			return f.run(cmd, simulation)
		}),
	}
	flags := cmd.Flags()
	flags.IntVar(&f.size, "size", 5, "a ring of IDs 1 to `N`, shuffled")
	flags.StringSliceVar(&f.ids, "ids", nil, "the ring itself, in order, as `ID,...`")
	flags.StringVar(&f.initiators, "initiators", "1", "how many nodes start, drawn at random: `N` or all")
	flags.StringSliceVar(&f.start, "start", nil, "the nodes that start, as `ID,...`")
	flags.StringVar(&f.counter, "counter", string(ring.NodeCounter), counterUsage)
	flags.StringVar(&f.delays, "delays", string(ring.UnitDelays), "unit, or random (0.01 to 1, so that links reorder)")
	flags.Uint64Var(&f.seed, "seed", 1, "decides the shuffle, the initiators and random delays")
	flags.BoolVar(&f.trace, "trace", false, "list every delivery")
	flags.StringVar(&f.html, "html", "", "draw a space-time diagram in `FILE`")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	cmd.MarkFlagsMutuallyExclusive("size", "ids")
	cmd.MarkFlagsMutuallyExclusive("initiators", "start")
	return cmd
}

const counterUsage = "where the count that ends the election is kept: node or message"

func (f *ringSimulateFlags) simulation(given func(flag string) bool) (s ring.Simulation, err error) {
	s = ring.Simulation{Counter: ring.Counter(f.counter), Delays: ring.Delays(f.delays), Seed: f.seed}
	random := rand.New(rand.NewPCG(f.seed, 1))
	if given("ids") {
		s.IDs, err = parseRingIDs("--ids", f.ids)
	} else {
		s.IDs, err = shuffledRingIDs(f.size, random)
	}
	if err != nil {
		return s, err
	}
	if given("start") {
		s.Initiators, err = parseRingIDs("--start", f.start)
		s.Initiators = slices.Compact(slices.Sorted(slices.Values(s.Initiators)))
	} else {
		s.Initiators, err = drawInitiators(f.initiators, s.IDs, random)
	}
	switch n := len(s.IDs); {
	case err != nil:
		return s, err
	case f.html != "" && n > report.MaxDrawnRing:
		return s, fmt.Errorf("--html draws rings of up to %d nodes, not %d; use a smaller ring", report.MaxDrawnRing, n)
	case f.trace && f.json && n > maxJSONTrace:
		return s, fmt.Errorf("--trace with --json takes up to %d nodes, not %d; without --json it takes any ring", maxJSONTrace, n)
	}
	return s, s.Validate()
}

func parseRingIDs(flag string, list []string) ([]ring.ID, error) {
	if len(list) == 0 {
		return nil, fmt.Errorf("%s is empty; write a list such as 3,1,2", flag)
	}
	ids := make([]ring.ID, len(list))
	for i, text := range list {
		id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %.40q is not an ID; use whole numbers from 0 to 2^64 - 1", flag, text)
		}
		ids[i] = ring.ID(id)
	}
	return ids, nil
}

func shuffledRingIDs(size int, random *rand.Rand) ([]ring.ID, error) {
	if size < 1 || size > ring.MaxSize {
		return nil, fmt.Errorf("--size must be from 1 to %d, not %d", ring.MaxSize, size)
	}
	ids := make([]ring.ID, size)
	for i, id := range random.Perm(size) {
		ids[i] = ring.ID(id + 1)
	}
	return ids, nil
}

func drawInitiators(howMany string, ids []ring.ID, random *rand.Rand) ([]ring.ID, error) {
	if howMany == "all" {
		return ids, nil
	}
	count, err := strconv.Atoi(howMany)
	if err != nil || count < 1 || count > len(ids) {
		return nil, fmt.Errorf("--initiators must be all or from 1 to %d, not %.40q", len(ids), howMany)
	}
	initiators := make([]ring.ID, count)
	for i, place := range random.Perm(len(ids))[:count] {
		initiators[i] = ids[place]
	}
	return initiators, nil
}

func (f *ringSimulateFlags) run(cmd *cobra.Command, s ring.Simulation) error {
	out := cmd.OutOrStdout()
	var trace []ring.Delivery
	if f.html != "" || f.trace && f.json {
		s.Trace = func(d ring.Delivery) error {
			trace = append(trace, d)
			return nil
		}
	}
	if f.trace && !f.json {
		if err := report.RingTrace(cmd.Context(), out, s); err != nil {
			return err
		}
	}
	progress := startProgress(cmd.ErrOrStderr())
	s.Progress = progress.step("Delivering")
	result, err := ring.Simulate(cmd.Context(), s)
	progress.stop()
	if err != nil {
		return err
	}
	if f.html != "" {
		if err := report.WriteFile(f.html, report.RingPage(s, result, trace, report.Origin{Command: commandLine(cmd, nil)}).Render); err != nil {
			return err
		}
	}
	if !f.json {
		fmt.Fprintf(out, "%s\n\n", report.RingSetting(s))
		return report.RingCosts(s, result).Print(out)
	}
	if !f.trace {
		trace = nil
	}
	return report.JSON(out, struct {
		ring.Result
		Trace []ring.Delivery `json:"trace,omitempty"`
	}{result, trace})
}
