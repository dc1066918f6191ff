package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/vote"
)

// manySites is where the tables of a network begin to take hundreds of megabytes.
const manySites = 4000

type planFlags struct {
	election              vote.Election
	reading               func() delay.ReadOptions
	only, witnesses, near []string
	priorities, clients   []string
	html                  string
	json                  bool
}

func newPlanCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan [FILE...]",
		Short: "Say who should lead, from files of latencies",
		Long: `Say who should lead, by the same vote that a live cluster holds.

FILE is a matrix or an edge list (CSV, TSV, spaces or Markdown), JSON, GraphML, the saved output of
ping or fping, or - for standard input. Several are read as one. Their figures are round trips in
milliseconds, unless they give a unit or you give --links. Name each file of pings after the site
where it was taken, or give it as SITE=FILE. With no FILE, --only picks among 19 built-in AWS regions.`,
		Example: `  caucus plan --only us-east-1,us-west-2,eu-west-1,ap-south-1,sa-east-1
  caucus plan pings.csv --witness Dublin --clients Tokyo=40 --html plan.html
  caucus plan oslo.txt rome.txt lima.txt --near db=3 --near cache
  caucus plan backbone.txt --links --json`,
		Args: cobra.ArbitraryArgs,
		RunE: action(f.run),
	}
	flags := cmd.Flags()
	flags.TextVar(&f.election.Rule, "rule", vote.Borda, ruleUsage)
	flags.TextVar(&f.election.Preference, "preference", vote.RoundTrip, "the `DELAY` by which a site ranks the others: round-trip or one-way")
	flags.StringArrayVar(&f.only, "only", nil, "the `SITES` that are members, separated by commas (default: all)")
	flags.StringArrayVar(&f.witnesses, "witness", nil, "`SITES` that vote but never lead")
	flags.StringArrayVar(&f.priorities, "priority", nil, "a site's priority, as `NAME=N`; the higher wins, and the default is 0")
	flags.StringArrayVar(&f.clients, "clients", nil, "extra voters at a site, as `NAME=N`")
	flags.StringArrayVar(&f.near, "near", nil, "a place that the leader should be close to, as `SITE[=WEIGHT]`; these then vote, not the members")
	flags.StringVar(&f.html, "html", "", "also write a page with a heat map to this `FILE`")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	f.reading = addLatencyFlags(cmd)
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, args []string) error {
	// Nothing here needs winding down, so Ctrl-C may end a long read or a wait on a pipe at once.
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	request, err := f.request()
	if err != nil {
		return err
	}
	progress := startProgress(cmd.ErrOrStderr())
	defer progress.stop()
	read, err := f.load(cmd, args, progress)
	if err != nil {
		return err
	}
	if read.network.Len() > manySites {
		// The large tables hold no pointers, so collecting often costs little, and keeps garbage from doubling the memory.
		debug.FreeOSMemory()
		defer debug.SetGCPercent(debug.SetGCPercent(10))
	}
	if err := f.nameSites(&request, read); err != nil {
		return err
	}
	request.Progress, read.origin.Command = progress.step, commandLine(cmd, args)
	shown := report.Plan{Origin: read.origin}
	if shown.Plan, err = plan.Make(read.network, request); err != nil {
		return err
	}
	if f.html != "" {
		progress.step("Writing the page")
		if err := writeUnlessInterrupted(f.html, shown.HTML); err != nil {
			return err
		}
	}
	if progress.pause(); f.html != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", f.html)
	}
	if len(f.near) > 0 && len(f.only) == 0 && len(read.Clients) == 0 && len(shown.Members) < read.network.Len() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note: a site of --near is a candidate only if --only names it")
	}
	if f.json {
		return shown.JSON(cmd.OutOrStdout())
	}
	return shown.Print(cmd.OutOrStdout())
}

// request takes the flags that can be checked before any file is read.
func (f *planFlags) request() (request plan.Request, err error) {
	request.Election, request.Election.Seed = f.election, rand.Uint64()
	if request.Election.Priorities, err = parseSiteCounts("priority", f.priorities); err != nil {
		return request, err
	}
	request.Election.Clients, err = parseSiteCounts("clients", f.clients)
	return request, err
}

// nameSites takes the lists of sites, whose commas can be told from those in names only by the network.
func (f *planFlags) nameSites(request *plan.Request, read latencies) (err error) {
	request.Only, request.Election.Witnesses, request.Clients = splitSites(read.network, f.only), splitSites(read.network, f.witnesses), read.Clients
	if request.Near, err = parseSiteWeights(read.network, f.near); err != nil {
		return err
	}
	switch near := len(request.Near) > 0 || len(request.Clients) > 0; {
	case len(request.Only) == 0 && len(f.only) > 0:
		return usageErrorf("--only names no site; give some, or leave it out")
	case near && len(request.Near) == 0 && strings.Contains(read.Format, delay.PingFormat):
		return usageErrorf("no file pings the site of another; give each as SITE=FILE, with the name or address by which the others ping it, " +
			"or name with --near what the leader should be close to")
	case near && len(f.clients) > 0:
		return usageErrorf("only the places of --near, or the rows of a table of clients, vote here; weigh one with --near SITE=WEIGHT, not --clients")
	case near && f.election.Preference == vote.OneWay:
		return usageErrorf("the places of --near, or of a table of clients, rank by round trips, as in a live cluster; leave out --preference")
	}
	return nil
}

func (f *planFlags) load(cmd *cobra.Command, args []string, progress *progress) (latencies, error) {
	if len(args) > 0 {
		return readLatencies(cmd, args, f.reading(), progress, f.html)
	}
	network := delay.AWS()
	if len(f.only) == 0 {
		return latencies{}, usageErrorf("give a FILE of latencies, or --only with some of these AWS regions: %s", strings.Join(network.Names(), ","))
	}
	if f.reading() != (delay.ReadOptions{}) {
		return latencies{}, usageErrorf("--links and --column describe a FILE; give one, or leave them out")
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Using the built-in %s.\n", delay.AWSCredit)
	return latencies{network: network, origin: report.Origin{Source: "the built-in " + delay.AWSCredit}}, nil
}

// writeUnlessInterrupted lets Ctrl-C stop a large page without leaving its draft behind.
func writeUnlessInterrupted(path string, render func(io.Writer) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := report.WriteFile(path, func(w io.Writer) error { return render(interruptibleWriter{ctx, w}) })
	if err != nil && ctx.Err() != nil {
		return &exitError{exitInterrupted, errors.New("the plan was interrupted, and nothing was written")}
	}
	return err
}

type interruptibleWriter struct {
	ctx context.Context
	io.Writer
}

func (w interruptibleWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(data)
}
