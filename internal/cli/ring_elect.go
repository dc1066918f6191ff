package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

type ringElectFlags struct {
	process caucus.OnceConfig // the fields that a flag sets as they are
	cluster clusterFlags
	counter string
	timeout time.Duration
	json    bool
}

func newRingElectCommand() *cobra.Command {
	var f ringElectFlags
	cmd := &cobra.Command{
		Use:   "elect",
		Short: "Choose one coordinator among real processes, once, with no server and no disk",
		Long: `Choose one coordinator, once. Run this on every peer, in any order. Each sends its round trips
around a ring, and all print the same winner's name.

There is no lease and no failover: if the winner dies, nobody takes over. For those, use 'caucus run'.`,
		Example: `  leader=$(caucus ring elect --name a --peers a=10.0.0.1:7420,b=10.0.0.2:7420 --secret-file secret)
  if [ "$leader" = a ]; then ./coordinate; fi`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.process.Name, "name", "", "this process's `NAME` in --peers")
	f.cluster.register(flags)
	flags.StringVar(&f.process.Listen, "listen", "", "the UDP `ADDR` to bind, if not this process's in --peers")
	flags.TextVar(&f.process.Rule, "rule", vote.Borda, ruleUsage)
	flags.StringVar(&f.counter, "counter", string(ring.NodeCounter), counterUsage)
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long to wait for the peers")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	return cmd
}

func (f *ringElectFlags) config() (config caucus.OnceConfig, err error) {
	config = f.process
	if config.Counter, err = ring.ParseCounter(f.counter); err != nil {
		return config, usageErrorf("%w", err)
	}
	if f.timeout <= 0 {
		return config, usageErrorf("--timeout must be positive; give a time such as 60s")
	}
	access, err := f.cluster.load()
	if err != nil {
		return config, err
	}
	config.Cluster, config.Peers, config.Secrets = access.cluster, access.peers, access.secrets
	return config, access.checkMember(config.Name)
}

func (f *ringElectFlags) run(cmd *cobra.Command) error {
	if err := flagsFromEnvironment(cmd.Flags(), "name", "peers", "secret-file", "cluster", "listen"); err != nil {
		return err
	}
	config, err := f.config()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.timeout,
		fmt.Errorf("timed out after %v; check that every peer runs and can be reached by UDP, or raise --timeout", f.timeout))
	defer cancel()
	logger, flush := newLogger(cmd.ErrOrStderr())
	config.Logger = logger
	result, err := caucus.ElectOnce(ctx, config)
	flush()
	if err != nil {
		return err
	}
	if f.json {
		return report.JSON(cmd.OutOrStdout(), result)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), result.Leader)
	return err
}
