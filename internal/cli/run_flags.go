package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/vote"
)

// killAllowance is added to the node's grace, so that a command which is killed at the end of its
// own still has its lease released.
const killAllowance = time.Second

type runFlags struct {
	node    caucus.Config // the fields that a flag sets as they are
	cluster clusterFlags
	engine  engineFlags
	http    httpFlags

	grace              time.Duration
	health             string
	rebalance, restart bool
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.node.Name, "name", "", "this node's `NAME` in --peers")
	f.cluster.register(flags)
	flags.StringVar(&f.node.DataDir, "data-dir", "", "this node's own `DIR`, made if need be")
	flags.StringVar(&f.node.Listen, "listen", "", "the UDP `ADDR` to bind, if not this node's in --peers")
	flags.BoolVar(&f.node.Solo, "solo", false, "be a cluster of one, for development; needs no other flag")
	flags.DurationVar(&f.node.Lease, "lease", 0, "the shortest lease; raise it for work that is costly to restart (default 500ms, or the engine's)")
	flags.DurationVar(&f.grace, "grace", 10*time.Second, "time from SIGTERM to SIGKILL when a stop is planned")
	flags.BoolVar(&f.restart, "restart", false, "when the command ends, keep voting and stand again, with back-off")
	flags.StringVar(&f.health, "health", "", "a `CMD|URL`, checked each second, that must pass for this node to lead")
	flags.TextVar(&f.node.Rule, "rule", vote.Borda, ruleUsage)
	flags.IntVar(&f.node.Priority, "priority", 0, "outranks round trips; the higher wins")
	flags.IntVar(&f.node.Clients, "clients", 0, "how many more voters to count at this node's site")
	flags.BoolVar(&f.node.Witness, "witness", false, "vote, and never lead")
	flags.BoolVar(&f.rebalance, "rebalance", false, "let a running command be moved for latency alone")
	flags.StringVar(&f.http.address, "http", "", "serve /leader, /status, /events, /healthz, /metrics and a live page on `ADDR`; :8080 is loopback only")
	f.engine.register(flags)
}

// config checks the flags against each other and reads the secrets. It changes nothing.
func (f *runFlags) config(command []string) (caucus.Config, error) {
	config := f.node
	config.Cluster, config.Grace = f.cluster.cluster, f.grace
	if err := f.engine.check(); err != nil {
		return config, err
	}
	if f.grace < 0 {
		return config, usageErrorf("--grace is negative; give a time such as 10s")
	}
	if len(command) > 0 {
		config.Grace += killAllowance
		config.Sticky = !f.rebalance
	}
	switch hasPeers := f.cluster.peers != ""; {
	case config.Solo && hasPeers:
		return config, usageErrorf("--solo and --peers contradict each other; drop one")
	case f.engine.hosted() && (config.Solo || config.DataDir != ""):
		return config, usageErrorf("--engine %s keeps the lease on its server; drop --solo and --data-dir", f.engine.kind)
	case config.Solo:
		return config, nil
	case f.engine.hosted() && !hasPeers:
		return f.engine.alone(config)
	case !hasPeers:
		return config, usageErrorf("--peers is missing; list every member as NAME=HOST:PORT,... or try --solo")
	}
	return f.withPeers(config)
}

func (f *runFlags) withPeers(config caucus.Config) (caucus.Config, error) {
	access, err := f.cluster.load()
	if err != nil {
		return config, err
	}
	config.Peers, config.Secrets = access.peers, access.secrets
	if err := access.checkMember(config.Name); err != nil {
		return config, err
	}
	if config.DataDir == "" && !f.engine.hosted() {
		return config, usageErrorf("--data-dir is missing; each member needs its own directory, to remember its votes")
	}
	return config, nil
}
