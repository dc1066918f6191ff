package cli

import (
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
	return time.Second + time.Duration(len(status.Nodes))*100*time.Millisecond
}

func newStatusCommand() *cobra.Command {
	var (
		flags  clientFlags
		engine engineFlags
		wait   bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who leads, and why",
		Long: `Show who leads and why, the succession, each member's score and round trips, and any
dead or relayed link. With no leader, say what is missing.

--peers, --secret-file and --cluster can be set as CAUCUS_PEERS, CAUCUS_SECRET_FILE and
CAUCUS_CLUSTER, here and for transfer and member. One live member in --peers is enough.

With --engine etcd or kube and no --peers, it reads the server's record instead, and waits
to see it renewed. The engine's flags can be set as variables too.`,
		Example: `  caucus status --peers a=10.0.0.1:7420,b=10.0.0.2:7420 --secret-file secret
  caucus status --engine kube --cluster my-job
  systemctl restart job && caucus status --wait --timeout 1m`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			if wait && !cmd.Flags().Changed("timeout") {
				flags.timeout = 0
			}
			return askStatus(cmd, &flags, &engine, func(ctx context.Context, ask statusSource) (err error) {
				var status caucus.Status
				if wait {
					status, err = awaitReady(ctx, ask, cmd.ErrOrStderr())
				} else {
					status, err = ask(ctx)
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
	flags.register(cmd, statusTimeout)
	engine.register(cmd.Flags())
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until there is a leader and every member is a live voter; for ever, unless --timeout is given")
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
		case ctx.Err() != nil:
		case err != nil:
			if err.Error() != lacking.Error() {
				fmt.Fprintln(progress, "waiting:", err)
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
		case status.Leader == "":
		case node.Trouble != "":
			return fmt.Errorf("%s: %s", node.Name, node.Trouble)
		case node.Role == caucus.RoleUnreachable || node.Role == caucus.RoleJoining:
			return fmt.Errorf("%s is %s", node.Name, node.Role)
		}
	}
	return errors.New(status.Why)
}
