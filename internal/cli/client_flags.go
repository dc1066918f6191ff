package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
)

// commandTimeout leaves room for a handover whose command uses all of the default grace.
const commandTimeout = 30 * time.Second

// clientFlags are the flags of the commands that call a running cluster.
type clientFlags struct {
	cluster clusterFlags
	timeout time.Duration
	json    bool
}

func (f *clientFlags) register(cmd *cobra.Command, timeout time.Duration) {
	f.cluster.register(cmd.Flags())
	cmd.Flags().DurationVar(&f.timeout, "timeout", timeout, "how long to try; 0 is for ever")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
}

// call runs body against the cluster, within the time-out.
func (f *clientFlags) call(cmd *cobra.Command, body func(context.Context, caucus.Client) error) error {
	return f.within(cmd, func(ctx context.Context) error {
		client, err := f.client()
		if err != nil {
			return err
		}
		return body(ctx, client)
	})
}

func (f *clientFlags) client() (caucus.Client, error) {
	access, err := f.cluster.load()
	return caucus.Client{Peers: access.peers, Secrets: access.secrets, Cluster: access.cluster}, err
}

// within completes the flags from the environment, and runs body within the time-out.
func (f *clientFlags) within(cmd *cobra.Command, body func(context.Context) error) error {
	if err := flagsFromEnvironment(cmd.Flags(), "peers", "secret-file", "cluster"); err != nil {
		return err
	}
	if f.timeout < 0 {
		return usageErrorf("--timeout is negative; give a time such as 30s")
	}
	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("timed out after %v", f.timeout))
		defer cancel()
	}
	return body(ctx)
}

// confirm says that a command has taken effect: in a sentence, or as the status that it led to.
func (f *clientFlags) confirm(ctx context.Context, cmd *cobra.Command, client caucus.Client, sentence string) error {
	if !f.json {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), sentence)
		return err
	}
	status, err := client.Status(ctx)
	if err != nil {
		return fmt.Errorf("done, but the status could not be read: %w", err)
	}
	return report.JSON(cmd.OutOrStdout(), status)
}
