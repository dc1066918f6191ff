package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/steer"
	"github.com/caucus/caucus/vote"
)

func newSteerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "steer",
		Short:   "Keep another system's own leader well placed",
		Example: "  caucus steer etcd --endpoints 10.0.0.1:2379",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newSteerEtcdCommand())
	return cmd
}

type steerFlags struct {
	etcd                etcdFlags
	metricsURLs         []string
	clients, priorities []string
	options             steer.Options
	json                bool
}

func newSteerEtcdCommand() *cobra.Command {
	var f steerFlags
	cmd := &cobra.Command{
		Use:   "etcd --endpoints URL,...",
		Short: "Move etcd's leader to its best placed member",
		Long: `Rank an etcd cluster's members by the round trips in their own metrics, and say whether its leader
should move. One endpoint is enough: the rest are found from it.

Nothing is changed without --apply, which moves the leader once fresh samples confirm the gain. etcd
takes them every 30 s. It never moves to a learner, an unhealthy member or a lagging one. If etcd has
authentication on, moving takes the root role.`,
		Example: `  caucus steer etcd --endpoints 10.0.0.1:2379
  caucus steer etcd --endpoints 10.0.0.1:2379 --apply
  caucus steer etcd --endpoints 10.0.0.1:2379 --clients paris=20 --apply --watch`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }),
	}
	flags := cmd.Flags()
	f.etcd.register(flags)
	flags.StringSliceVar(&f.metricsURLs, "metrics-urls", nil, "the members' --listen-metrics-urls, as `URL,...`, if their client URLs do not serve /metrics")
	flags.TextVar(&f.options.Policy.Rule, "rule", vote.Quorum, "the `RULE` that ranks members: quorum, mean, borda, plurality or plu-app; --clients makes the default mean")
	flags.StringArrayVar(&f.clients, "clients", nil, "count more voters beside a member, as `NAME=N`")
	flags.StringArrayVar(&f.priorities, "priority", nil, "outrank round trips, as `NAME=N`; the higher wins, and the default is 0")
	flags.BoolVar(&f.options.Apply, "apply", false, "move the leader, and not only say so")
	flags.BoolVar(&f.options.Watch, "watch", false, "keep checking until stopped, and print each change")
	flags.BoolVar(&f.json, "json", false, "print one JSON object, or with --watch one a line")
	return cmd
}

func (f *steerFlags) run(cmd *cobra.Command) error {
	if err := flagsFromEnvironment(cmd.Flags(), "endpoints", "cacert", "cert", "key", "user", "password"); err != nil {
		return err
	}
	if err := f.settlePolicy(cmd.Flags()); err != nil {
		return err
	}
	metricsURLs, err := parseMetricsURLs(f.metricsURLs)
	if err != nil {
		return err
	}
	config, err := f.etcd.config()
	if err != nil {
		return err
	}
	cluster := steer.NewEtcd(config, metricsURLs)
	defer cluster.Close()

	logger, flush := newLogger(cmd.ErrOrStderr())
	defer flush()
	out, rule := cmd.OutOrStdout(), f.options.Policy.Rule
	f.options.Waiting = func(d steer.Decision) { logger.Info(steerVerdict(d, rule)) }
	f.options.Trouble = func(err error) { logger.Warn("steering is held up", "cause", err) }
	f.options.Report = func(d steer.Decision) error {
		switch {
		case f.json && f.options.Watch:
			return json.NewEncoder(out).Encode(newSteerResult(d, rule))
		case f.json:
			return report.JSON(out, newSteerResult(d, rule))
		case f.options.Watch:
			_, err := fmt.Fprintln(out, time.Now().Format(time.DateTime), steerVerdict(d, rule))
			return err
		}
		return printSteerDecision(out, d, rule)
	}
	return steer.Run(cmd.Context(), cluster, f.options)
}

func (f *steerFlags) settlePolicy(flags *pflag.FlagSet) (err error) {
	policy := &f.options.Policy
	if policy.Clients, err = parseSiteCounts("clients", f.clients); err != nil {
		return err
	}
	if policy.Priorities, err = parseSiteCounts("priority", f.priorities); err != nil {
		return err
	}
	if len(policy.Clients) > 0 && !flags.Changed("rule") {
		policy.Rule = vote.Mean
	}
	switch {
	case policy.Rule == vote.Random || policy.Rule == vote.LowestID:
		return usageErrorf("--rule %v ignores round trips, so it never finds a gain; use --priority to choose a member yourself", policy.Rule)
	case policy.Rule == vote.Quorum && len(policy.Clients) > 0:
		return usageErrorf("--rule quorum ignores --clients; leave out one of them")
	}
	total := 0
	for name, count := range policy.Clients {
		if count > vote.MaxClients-total {
			return usageErrorf("--clients %q: give at most %d in all", name, vote.MaxClients)
		}
		total += count
	}
	for name, priority := range policy.Priorities {
		if priority < math.MinInt32 || priority > math.MaxInt32 {
			return usageErrorf("--priority %q: give a number from %d to %d", name, math.MinInt32, math.MaxInt32)
		}
	}
	return nil
}

func parseMetricsURLs(texts []string) ([]url.URL, error) {
	urls := make([]url.URL, len(texts))
	for i, text := range texts {
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, usageErrorf("--metrics-urls: %q is not a URL such as http://10.0.0.1:2381", text)
		}
		urls[i] = *parsed
	}
	return urls, nil
}
