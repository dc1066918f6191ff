package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/clock"
)

const (
	statusTimeout = 5 * time.Second
	statusPeriod  = 200 * time.Millisecond
)

// readyFor outlasts the time to notice a dead member, which grows with the cluster, so that --wait,
// run just after a stop, is not satisfied by the process that has gone.
func readyFor(status caucus.Status) time.Duration {
	hold := time.Second
	for _, node := range status.Nodes {
		if node.Address != "" {
			hold += 100 * time.Millisecond
		}
	}
	return hold
}

// statusSource gives a cluster's status.
type statusSource func(context.Context) (caucus.Status, error)

func newStatusCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who leads, and why",
		Long: `Show who leads and why, the succession, each node's score and round trips, any dead or
relayed link, and who holds each election's shards. With no leader, say what is missing.

` + reachHelp,
		Example: `  caucus status --join 10.0.0.1:7420 --secret-file secret
  caucus status --election orders --json
  caucus status --engine kube --cluster my-job
  systemctl restart job && caucus status --wait --timeout 1m`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			if flags.wait && !cmd.Flags().Changed("timeout") {
				flags.timeout = 0
			}
			return flags.call(cmd, func(ctx context.Context, client caucus.Client) (err error) {
				var status caucus.Status
				if flags.wait {
					status, err = awaitReady(ctx, client.Status, cmd.ErrOrStderr())
				} else {
					status, err = client.Status(ctx)
				}
				switch {
				case err != nil:
					return err
				case flags.json:
					return report.JSON(cmd.OutOrStdout(), status)
				}
				return printStatus(cmd.OutOrStdout(), status)
			})
		}),
	}
	cmd.Flags().StringVar(&flags.election, "election", "", "the `NAME` of the election to show in detail, with each shard's owner (default \"default\")")
	cmd.Flags().BoolVar(&flags.wait, "wait", false, "wait until every member is a live voter and the election has its leaders; for ever, unless --timeout is given")
	flags.register(cmd, statusTimeout)
	return cmd
}

// awaitReady asks until the cluster has been ready for a while, and tells progress what it waits for.
func awaitReady(ctx context.Context, ask statusSource, progress io.Writer) (caucus.Status, error) {
	var (
		readySince time.Time
		lacking    = errors.New("no member has answered")
	)
	for ; ctx.Err() == nil; clock.Sleep(ctx, statusPeriod) {
		status, err := ask(ctx)
		if err == nil {
			err = unready(status)
		}
		switch {
		case errors.Is(err, caucus.ErrConfig):
			return status, err
		case ctx.Err() != nil:
		case err != nil:
			if err.Error() != lacking.Error() {
				fmt.Fprintln(progress, "waiting:", printable(err.Error()))
			}
			readySince, lacking = time.Time{}, err
		case readySince.IsZero():
			readySince, lacking = time.Now(), fmt.Errorf("the cluster is ready, but must stay so for %v", readyFor(status))
		case time.Since(readySince) >= readyFor(status):
			return status, nil
		}
	}
	return caucus.Status{}, fmt.Errorf("gave up waiting: %w", lacking)
}

func unready(status caucus.Status) error {
	if status.Ready {
		return nil
	}
	for _, node := range status.Nodes {
		switch {
		case !status.Connected || node.Client:
		case node.Trouble != "":
			return fmt.Errorf("%s: %s", node.Name, node.Trouble)
		case node.Role == caucus.RoleUnreachable || node.Role == caucus.RoleJoining:
			return fmt.Errorf("%s is %s", node.Name, node.Role)
		}
	}
	return errors.New(cmp.Or(status.Missing, status.Why))
}
