package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/vote"
)

type planFlags struct {
	election            vote.Election
	reading             func() delay.ReadOptions
	only, witnesses     []string
	priorities, clients []string
	html                string
	json                bool
}

func newPlanCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Say who should lead, from a file of latencies",
		Long: `Say who should lead, by the same vote that a live cluster holds.

FILE is a matrix or an edge list (CSV, TSV, spaces or Markdown), JSON or GraphML, or - for standard
input. Its figures are round trips in milliseconds, unless it gives a unit or you give --links.
With no FILE, --only picks among 19 built-in AWS regions.`,
		Example: `  caucus plan --only us-east-1,us-west-2,eu-west-1,ap-south-1,sa-east-1
  caucus plan pings.csv --witness Dublin --clients Tokyo=40 --html plan.html
  caucus plan backbone.txt --links --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(f.run),
	}
	flags := cmd.Flags()
	flags.TextVar(&f.election.Rule, "rule", vote.Borda, ruleUsage)
	flags.TextVar(&f.election.Preference, "preference", vote.RoundTrip, "the `DELAY` by which a site ranks the others: round-trip or one-way")
	flags.StringArrayVar(&f.only, "only", nil, "the `SITES` that are members, separated by commas (default: all)")
	flags.StringArrayVar(&f.witnesses, "witness", nil, "`SITES` that vote but never lead")
	flags.StringArrayVar(&f.priorities, "priority", nil, "a site's priority, as `NAME=N`; the higher wins, and the default is 0")
	flags.StringArrayVar(&f.clients, "clients", nil, "extra voters at a site, as `NAME=N`")
	flags.StringVar(&f.html, "html", "", "also write a page with a heat map to this `FILE`")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	f.reading = addLatencyFlags(cmd)
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, args []string) error {
	// Nothing here needs winding down, so Ctrl-C may end a long read or a wait on a pipe at once.
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	var err error
	if f.election.Priorities, err = parseSiteCounts("priority", f.priorities); err != nil {
		return err
	}
	if f.election.Clients, err = parseSiteCounts("clients", f.clients); err != nil {
		return err
	}
	network, shown, err := f.load(cmd, args)
	if err != nil {
		return err
	}
	f.election.Witnesses, f.election.Seed = splitSites(network, f.witnesses), rand.Uint64()
	members := splitSites(network, f.only)
	if len(members) == 0 && len(f.only) > 0 {
		return usageErrorf("--only names no site; give some, or leave it out")
	}
	if shown.Plan, err = plan.Make(network, members, f.election); err != nil {
		return err
	}
	if f.html != "" {
		if err := report.WriteFile(f.html, shown.HTML); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", f.html)
	}
	if f.json {
		return shown.JSON(cmd.OutOrStdout())
	}
	return shown.Print(cmd.OutOrStdout())
}

// load returns the network, and a report that so far only says where it came from.
func (f *planFlags) load(cmd *cobra.Command, args []string) (*delay.Network, report.Plan, error) {
	if len(args) == 0 {
		network := delay.AWS()
		if len(f.only) == 0 {
			return nil, report.Plan{}, usageErrorf("give a FILE of latencies, or --only with some of these AWS regions: %s", strings.Join(network.Names(), ","))
		}
		if f.reading() != (delay.ReadOptions{}) {
			return nil, report.Plan{}, usageErrorf("--links and --column describe a FILE; give one, or leave them out")
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Using the built-in %s.\n", delay.AWSCredit)
		return network, report.Plan{Source: "the built-in " + delay.AWSCredit}, nil
	}
	source := filepath.Base(args[0])
	if args[0] == "-" {
		source = "standard input"
	}
	if sameFile(args[0], f.html) {
		return nil, report.Plan{}, usageErrorf("--html would overwrite the latencies in %s; choose another path", args[0])
	}
	network, reading, err := readLatencies(cmd, args[0], f.reading())
	debug.FreeOSMemory() // the file's text is as large as the matrix that comes next
	return network, report.Plan{Source: source, Notes: reading.Notes}, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
