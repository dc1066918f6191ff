package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/store"
	"github.com/caucus/caucus/internal/mesh"
)

// directoryFlags are the flags of the commands that work on a stopped node's data directory. They
// are a subset of those of run, so that one command line or environment serves both.
type directoryFlags struct {
	name, dir string
	cluster   clusterFlags
}

func (f *directoryFlags) register(cmd *cobra.Command, secretUsage string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.name, "name", "", "this node's `NAME` in --peers")
	flags.StringVar(&f.dir, "data-dir", "", "this node's own `DIR`")
	f.cluster.register(flags)
	flags.Lookup("secret-file").Usage = secretUsage
}

// peers completes the flags from the environment, checks them, and returns --peers.
func (f *directoryFlags) peers(cmd *cobra.Command) (map[string]string, error) {
	if err := flagsFromEnvironment(cmd.Flags(), "name", "data-dir", "peers", "secret-file", "cluster"); err != nil {
		return nil, err
	}
	if err := mesh.CheckName(f.cluster.cluster); err != nil {
		return nil, usageErrorf("--cluster: %w", err)
	}
	if f.cluster.peers == "" {
		return nil, usageErrorf("--peers is missing; list every member as NAME=HOST:PORT,...")
	}
	peers, err := mesh.ParsePeers(f.cluster.peers)
	if err != nil {
		return nil, usageErrorf("--peers: %w", err)
	}
	if f.dir == "" {
		return nil, usageErrorf("--data-dir is missing; give the directory that this node runs on")
	}
	return peers, clusterAccess{peers: peers}.checkMember(f.name)
}

func newInitCommand() *cobra.Command {
	var flags directoryFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Allow a cluster of one or two members to be founded",
		Long: `Allow a cluster of one or two members to be founded. Run it once, for one of the members,
before that member first starts. A list of three or more names needs no init.

Keep it out of start-up scripts. It is there so that a member that has lost its disk, and
still has an old command line, waits to rejoin instead of founding a second cluster.`,
		Example: "  caucus init --name a --peers a=10.0.0.1:7420 --data-dir state",
		Args:    cobra.NoArgs,
		RunE:    action(func(cmd *cobra.Command, _ []string) error { return flags.allowFounding(cmd) }),
	}
	flags.register(cmd, "the cluster's `FILE` of secrets; init does not need it")
	return cmd
}

func (f *directoryFlags) allowFounding(cmd *cobra.Command) error {
	peers, err := f.peers(cmd)
	if err != nil {
		return err
	}
	disk, err := store.Open(f.dir, f.cluster.cluster, f.name)
	if err != nil {
		return err
	}
	defer disk.Close()
	switch stored := disk.Load(); {
	case stored.Retired != "":
		return fmt.Errorf("data directory %q is out of use: %s", f.dir, stored.Retired)
	case stored.Snapshot != nil || stored.HardState != nil:
		return fmt.Errorf("data directory %q has already joined a cluster; start the node as it is, or see 'caucus recover' if a majority is lost", f.dir)
	}
	if err := disk.Append(&builtinpb.Record{MayFound: true}); err != nil {
		return err
	}
	next := "Start it with the same --name, --peers and --data-dir."
	if len(peers) > 1 {
		next = "Start every member with the same --peers; the others need no init."
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s may now found the cluster %q. %s\n", f.name, f.cluster.cluster, next)
	return err
}
