package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/job/proof"
	"github.com/caucus/caucus/vote"
)

// nodeFlags are the flags of every command that runs a node.
type nodeFlags struct {
	node    caucus.Config // the fields that a flag sets as they are
	cluster clusterFlags
	engine  engineFlags
	http    httpFlags
}

func (f *nodeFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.node.Name, "name", "", "this node's `NAME` in --peers; without --peers, any name (default: the host's)")
	f.cluster.register(flags)
	f.cluster.registerJoin(flags, "be a client, with no disk or vote, of the members at `HOST:PORT,...`; one live address is enough")
	flags.StringVar(&f.node.DataDir, "data-dir", "", "a member's own `DIR`, made if need be")
	flags.StringVar(&f.node.Listen, "listen", "", "the UDP `ADDR` to bind, if not this node's in --peers")
	flags.BoolVar(&f.node.Solo, "solo", false, "be a cluster of one, for development; needs no other flag")
	flags.DurationVar(&f.node.RideOut, "ride-out", 0, "the longest outage or pause that ends no term (default 750ms, or the engine's)")
	flags.DurationVar(&f.node.StopTime, "stop-time", 0, "time from SIGTERM to the deadline, however the term ends; it lengthens the lease (default 90ms, or the engine's)")
	flags.DurationVar(&f.node.Lease, "lease", 0, "a floor under the lease, which otherwise follows from --ride-out and --stop-time")
	flags.StringVar(&f.node.Advertise, "advertise", "", "the `TEXT` that followers need to reach this node when it leads")
	flags.StringSliceVar(&f.node.Near, "near", nil, "a `HOST:PORT[=WEIGHT]` that the leader should be close to; may be repeated")
	flags.TextVar(&f.node.Rule, "rule", vote.Borda, ruleUsage)
	flags.IntVar(&f.node.Priority, "priority", 0, "outranks round trips; the higher wins")
	flags.IntVar(&f.node.Clients, "clients", 0, "weight placement as if `N` clients ran beside this node; it does not change the quorum")
	flags.BoolVar(&f.node.Witness, "witness", false, "vote, and never lead")
	flags.StringVar(&f.http.address, "http", "", "serve /leader, /status, /history, /events, /healthz, /readyz, /metrics and a live page on `ADDR`; :8080 is loopback only")
	f.engine.register(flags)
}

// config checks the flags against each other and reads the secrets. It changes nothing.
func (f *nodeFlags) config() (caucus.Config, error) {
	config := f.node
	config.Cluster = f.cluster.cluster
	if err := f.engine.check(); err != nil {
		return config, err
	}
	switch hasPeers, joins := f.cluster.peers != "", len(f.cluster.join) > 0; {
	case joins && (hasPeers || config.Solo || f.engine.hosted()):
		return config, usageErrorf("--join makes a client of a cluster of members; drop it, or drop --peers, --solo and --engine")
	case joins && (config.DataDir != "" || config.Listen != ""):
		return config, usageErrorf("--join makes a client, which has no disk and no port of its own; drop --data-dir and --listen")
	case joins:
		access, err := f.cluster.load()
		config.Join, config.Secrets = access.join, access.secrets
		return config, err
	case config.Solo && hasPeers:
		return config, usageErrorf("--solo and --peers contradict each other; drop one")
	case f.engine.hosted() && (config.Solo || config.DataDir != ""):
		return config, usageErrorf("--engine %s keeps the lease on its server; drop --solo and --data-dir", f.engine.kind)
	case config.Solo:
		return config, nil
	case f.engine.hosted() && !hasPeers && (config.Clients != 0 || config.Listen != ""):
		return config, usageErrorf("--clients and --listen need --peers; without peers, place the leader with --near or --priority")
	case f.engine.hosted() && !hasPeers:
		return config, nil
	case !hasPeers:
		return config, usageErrorf("--peers is missing; list every member as NAME=HOST:PORT,..., or try --join or --solo")
	}
	return f.withPeers(config)
}

func (f *nodeFlags) withPeers(config caucus.Config) (caucus.Config, error) {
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

// start opens the HTTP port and the engine, and starts the node. Stop closes all three. The
// logger must be one that never blocks.
func (f *nodeFlags) start(ctx context.Context, config caucus.Config, logger *slog.Logger) (node *caucus.Node, stop func(), err error) {
	if err := f.http.listen(); err != nil {
		return nil, nil, err
	}
	engine, closeEngine, err := f.engine.open()
	if err != nil {
		f.http.close()
		return nil, nil, err
	}
	config.Engine, config.Logger = engine, logger
	parts := inject.From(ctx)
	parts.DirectLog, parts.Guard = true, proof.Current()
	if node, err = caucus.Start(inject.With(ctx, parts), config); err != nil {
		closeEngine()
		f.http.close()
		return nil, nil, err
	}
	f.http.serve(node, logger)
	return node, func() {
		if err := node.Close(); err != nil {
			logger.Warn("did not leave cleanly", "cause", err)
		}
		closeEngine()
		f.http.close()
	}, nil
}
