package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/job"
)

type runFlags struct {
	nodeFlags
	process processFlags

	election string
	shards   int
	command  job.Command
	maxWait  time.Duration

	rebalance, restart bool
	// These say whether --shards and --max-wait were given.
	sharded, limitWait bool
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	f.nodeFlags.register(flags)
	flags.StringVar(&f.election, "election", caucus.DefaultElection, "the `NAME` of the election to stand in")
	flags.IntVar(&f.shards, "shards", 1, "split the election into `N` shards, and run the command once for each that this node holds")
	flags.DurationVar(&f.maxWait, "max-wait", 0, "exit 75 if no term has begun by then; 0 tries once (default: no limit)")
	flags.BoolVar(&f.restart, "restart", false, "when the command ends, keep voting and stand again, with back-off")
	flags.BoolVar(&f.rebalance, "rebalance", false, "let a running command be moved for latency alone")
	flags.StringVar(&f.command.OnGain, "on-gain", "", "a shell `CMD` to run as a term begins, before the command")
	flags.StringVar(&f.command.OnLoss, "on-loss", "", "a shell `CMD` to run as a term ends, after the command, even if caucus is killed; it makes the default stop time 2s")
	f.process.register(flags)
}

// hasWork reports whether a term starts any process.
func (f *runFlags) hasWork() bool {
	return !f.node.Witness && (len(f.command.Args) > 0 || f.command.OnGain != "" || f.command.OnLoss != "")
}

// config completes the flags from the parsed set, checks them against each other and reads the secrets.
func (f *runFlags) config(flags *pflag.FlagSet) (caucus.Config, error) {
	f.sharded, f.limitWait = flags.Changed("shards"), flags.Changed("max-wait")
	f.command.Args, f.command.Foreground = flags.Args(), f.shards == 1 // several commands cannot share one stdin
	config, err := f.nodeFlags.config()
	config.Sticky = f.hasWork() && !f.rebalance
	switch {
	case err != nil:
		return config, err
	case f.maxWait < 0:
		return config, usageErrorf("--max-wait is negative; give a time such as 30s, or 0 to try once")
	case f.limitWait && config.Witness:
		return config, usageErrorf("a witness never leads, so --max-wait would always end it; drop one or the other")
	}
	if err := caucus.CheckElection(f.election, f.shards); err != nil {
		return config, err
	}
	return config, f.process.check()
}
