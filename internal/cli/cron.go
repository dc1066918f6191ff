package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/job"
	"github.com/caucus/caucus/internal/job/cron"
	"github.com/caucus/caucus/internal/job/cron/crontab"
)

type cronFlags struct {
	nodeFlags
	process processFlags
	check   bool
}

func newCronCommand() *cobra.Command {
	var flags cronFlags
	cmd := &cobra.Command{
		Use:   "cron [flags] FILE",
		Short: "Run a crontab across hosts, each tick once",
		Long: `Run a crontab across hosts. Give every host the same file. The jobs spread evenly, no tick runs
twice, and no run overlaps the one before.

A command gets CAUCUS_JOB, CAUCUS_TICK, CAUCUS_NODE, CAUCUS_ELECTION and CAUCUS_TOKEN. Times are in
the zone of the file's CRON_TZ, or else of the TZ that caucus is started with, or else UTC.

A line '# name: backup' names the next job. To other commands, that job is the election cron:backup.

Every flag can be set as a variable too: --data-dir as CAUCUS_DATA_DIR, and so on.

The exit status is 0 after a requested stop, 2 for a bad flag or line, and 125 after a failure.`,
		Example: `  caucus cron --check crontab
  caucus cron --solo crontab
  caucus cron --join 10.0.0.1:7420 --secret-file secret crontab`,
		Args:    cobra.ExactArgs(1),
		PreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
		RunE: action(func(cmd *cobra.Command, args []string) error {
			jobs, err := readCrontab(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			if flags.check {
				return printNextRuns(cmd.OutOrStdout(), jobs)
			}
			return flags.process.logFormat.withLogger(cmd.ErrOrStderr(), func(logger *slog.Logger) error {
				return runStatus(cmd.Context(), flags.run(cmd, jobs, logger))
			})
		}),
	}
	cmd.Flags().BoolVar(&flags.check, "check", false, "print each job's name and next runs, and join nothing")
	flags.register(cmd.Flags())
	flags.process.register(cmd.Flags())
	return cmd
}

// readCrontab leaves the host's own zone out of it, because hosts in two zones would each run a daily job.
func readCrontab(path string, stdin io.Reader) ([]crontab.Job, error) {
	zoneName := strings.TrimPrefix(os.Getenv("TZ"), ":")
	zone, zoneErr := time.LoadLocation(zoneName)
	if zoneErr != nil {
		zone = time.Local // TZ may also name a file
	}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usageErrorf("cannot read the crontab: %v", err)
		}
		defer file.Close()
		stdin = file
	}
	jobs, err := crontab.Read(stdin, zone)
	if err != nil {
		return nil, usageErrorf("%s: %v", path, err)
	}
	// Go takes any other TZ for UTC, so this host would run a daily job at another hour than the rest.
	if zoneErr != nil && !filepath.IsAbs(zoneName) && slices.ContainsFunc(jobs, func(job crontab.Job) bool { return job.Schedule.Zone == zone }) {
		return nil, usageErrorf("TZ=%q is no time zone; write one like Europe/Berlin, or set CRON_TZ in the file", zoneName)
	}
	return jobs, nil
}

func printNextRuns(w io.Writer, jobs []crontab.Job) error {
	table := report.Table{Header: []string{"line", "job", "schedule", "zone", "next run", "then", "then"}, TextColumns: 7}
	for _, job := range jobs {
		row, tick := []string{fmt.Sprint(job.Line), job.Name, printable(job.Schedule.Text), job.Schedule.Zone.String()}, time.Now()
		for len(row) < len(table.Header) {
			tick = job.Schedule.Next(tick)
			row = append(row, tick.Format(time.RFC3339))
		}
		table.Rows = append(table.Rows, row)
	}
	return table.Print(w)
}

func (f *cronFlags) run(cmd *cobra.Command, lines []crontab.Job, logger *slog.Logger) error {
	config, err := f.config()
	if err = errors.Join(err, f.process.check()); err != nil {
		return err
	}
	runner, err := f.process.startRunner(cmd.Flags(), &config, true, logger)
	if err != nil {
		return err
	}
	defer runner.Close()
	job.Fit(&config, f.process.grace, false)
	jobs := make([]cron.Job, len(lines))
	for i, line := range lines {
		if jobs[i], err = cron.Prepare(runner, line); err != nil {
			return fmt.Errorf("line %d: %w", line.Line, err)
		}
	}
	var counts cron.Counts
	f.http.count("caucus_cron_runs_total", "Runs of scheduled jobs that this host has started.", &counts.Runs)
	f.http.count("caucus_cron_failures_total", "Runs that failed on this host, or that it found unfinished.", &counts.Failed)
	f.http.count("caucus_cron_skipped_total", "Ticks that this host has skipped.", &counts.Skipped)
	node, stop, err := f.start(cmd.Context(), config, logger)
	if err != nil {
		return err
	}
	defer stop()
	if _, offset := time.Now().Zone(); offset != 0 && lines[0].Schedule.Zone == time.UTC {
		logger.Warn("the times are in UTC, not in this host's zone; to change that, set CRON_TZ in the file")
	}
	if config.Witness {
		return idle(cmd.Context(), node)
	}
	return cron.Host{Node: node, Logger: logger, Now: time.Now, Finish: f.process.grace, Counts: &counts}.Run(cmd.Context(), jobs)
}

// idle lets a node vote until it is told to stop, or fails.
func idle(ctx context.Context, node *caucus.Node) error {
	select {
	case <-ctx.Done():
		return nil
	case <-node.Done():
		return node.Err()
	}
}
