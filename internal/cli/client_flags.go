package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/clock"
)

const (
	// commandTimeout leaves room for a handover whose command uses all of the default grace.
	commandTimeout = 30 * time.Second
	// engineTimeout outlasts the engines' default leases, and client-go's. Only a renewal, or the end of
	// its lease, tells whether a record's holder is alive.
	engineTimeout = 20 * time.Second

	reachHelp = `It calls the members that --join or --peers names, of which one live one is enough. With
--engine and neither, it uses the engine's server. Those flags, --secret-file and --cluster
can be set as variables too: CAUCUS_JOIN, CAUCUS_SECRET_FILE, and so on.`
)

// clientFlags are the flags of the commands that call a running cluster.
type clientFlags struct {
	cluster  clusterFlags
	engine   engineFlags
	election string
	timeout  time.Duration
	json     bool
	wait     bool // for a server that is down, too
}

// registerMembers adds the flags of a command that only the built-in engine's members can carry out.
func (f *clientFlags) registerMembers(cmd *cobra.Command, timeout time.Duration) {
	cmd.Flags().SortFlags = false
	f.engine.kind = raftEngine
	f.cluster.registerJoin(cmd.Flags(), "members to call, as `HOST:PORT,...`, in place of --peers")
	f.cluster.register(cmd.Flags())
	cmd.Flags().DurationVar(&f.timeout, "timeout", timeout, "how long to try; 0 is for ever")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
}

func (f *clientFlags) register(cmd *cobra.Command, timeout time.Duration) {
	f.registerMembers(cmd, timeout)
	f.engine.register(cmd.Flags())
}

// call completes the flags from the environment, and runs body against the cluster within the time-out.
func (f *clientFlags) call(cmd *cobra.Command, body func(context.Context, caucus.Client) error) error {
	settings := append([]string{"secret-file", "cluster"}, f.engine.names...)
	// Either flag replaces both variables, which may name the members of another cluster.
	if !cmd.Flags().Changed("peers") && !cmd.Flags().Changed("join") {
		settings = append(settings, "peers", "join")
	}
	if err := flagsFromEnvironment(cmd.Flags(), settings...); err != nil {
		return err
	}
	if err := f.check(cmd); err != nil {
		return err
	}
	client := caucus.Client{Cluster: f.cluster.cluster, Election: f.election}
	callsMembers := f.cluster.peers != "" || len(f.cluster.join) > 0
	ctx := cmd.Context()
	if f.timeout > 0 {
		if !callsMembers && !cmd.Flags().Changed("timeout") {
			f.timeout += engineTimeout
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("timed out after %v", f.timeout))
		defer cancel()
	}
	switch {
	case callsMembers:
		access, err := f.cluster.load()
		if err != nil {
			return err
		}
		client.Peers, client.Join, client.Secrets = access.peers, access.join, access.secrets
	case f.engine.hosted():
		engine, closeEngine, err := f.openEngine(ctx, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer closeEngine()
		client.Engine = engine
	default:
		return usageErrorf("--join and --peers are missing; name a member, as in --join 10.0.0.1:7420")
	}
	return body(ctx, client)
}

// openEngine does the waiting for an etcd client with a user, which cannot be made until it has logged in.
func (f *clientFlags) openEngine(ctx context.Context, progress io.Writer) (caucus.Engine, func(), error) {
	for first := true; ; first = false {
		engine, closeEngine, err := f.engine.open()
		if !f.wait || grpcstatus.Code(err) != codes.Unavailable && !errors.Is(err, context.DeadlineExceeded) {
			return engine, closeEngine, err
		}
		if first {
			fmt.Fprintln(progress, "waiting:", printable(err.Error()))
		}
		if !clock.Sleep(ctx, statusPeriod) {
			return nil, nil, fmt.Errorf("gave up waiting: %w", err)
		}
	}
}

func (f *clientFlags) check(cmd *cobra.Command) error {
	if f.timeout < 0 {
		return usageErrorf("--timeout is negative; give a time such as 30s")
	}
	if cmd.Flags().Changed("election") {
		// An empty variable must not mean the default election.
		if err := caucus.CheckElection(f.election, 1); err != nil {
			return usageErrorf("--election: %w", err)
		}
	}
	return f.engine.check()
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
