package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus"
)

// killAllowance is added to the node's grace, so that a command which is killed at the end of its
// own still has its lease released.
const killAllowance = time.Second

type runFlags struct {
	nodeFlags

	grace              time.Duration
	health             string
	rebalance, restart bool
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	f.nodeFlags.register(flags)
	flags.DurationVar(&f.grace, "grace", 10*time.Second, "time from SIGTERM to SIGKILL when a stop is planned")
	flags.BoolVar(&f.restart, "restart", false, "when the command ends, keep voting and stand again, with back-off")
	flags.StringVar(&f.health, "health", "", "a `CMD|URL`, checked each second, that must pass for this node to lead")
	flags.BoolVar(&f.rebalance, "rebalance", false, "let a running command be moved for latency alone")
}

// config checks the flags against each other and reads the secrets. It changes nothing.
func (f *runFlags) config(command []string) (caucus.Config, error) {
	config, err := f.nodeFlags.config()
	if err != nil {
		return config, err
	}
	config.Grace = f.grace
	if f.grace < 0 {
		return config, usageErrorf("--grace is negative; give a time such as 10s")
	}
	if len(command) > 0 {
		config.Grace += killAllowance
		config.Sticky = !f.rebalance
	}
	return config, nil
}
