package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

// engineStatusTimeout outlasts the engines' default leases, and client-go's.
const engineStatusTimeout = 20 * time.Second

// statusSource gives a cluster's status.
type statusSource func(context.Context) (caucus.Status, error)

// askStatus runs body on the members' account, or on the engine's if no peers are listed.
func askStatus(cmd *cobra.Command, flags *clientFlags, engine *engineFlags, body func(context.Context, statusSource) error) error {
	if err := flagsFromEnvironment(cmd.Flags(), engine.names...); err != nil {
		return err
	}
	if err := engine.check(); err != nil {
		return err
	}
	if engine.hosted() && !cmd.Flags().Changed("timeout") && flags.timeout > 0 {
		flags.timeout = engineStatusTimeout
	}
	return flags.within(cmd, func(ctx context.Context) error {
		if engine.hosted() && flags.cluster.peers == "" {
			return askEngine(ctx, engine, flags.cluster.cluster, body)
		}
		client, err := flags.client()
		if err != nil {
			return err
		}
		return body(ctx, client.Status)
	})
}

// askEngine runs body on what an engine's server has recorded, for a cluster that has no peers to
// ask. It watches as a witness, which writes nothing.
func askEngine(ctx context.Context, flags *engineFlags, cluster string, body func(context.Context, statusSource) error) error {
	engine, closeEngine, err := flags.open()
	if err != nil {
		return err
	}
	defer closeEngine()
	node, err := caucus.Start(ctx, caucus.Config{Name: flags.kind, Cluster: cluster, Engine: engine, Witness: true})
	if err != nil {
		return err
	}
	defer node.Close()
	return body(ctx, func(ctx context.Context) (caucus.Status, error) {
		status := node.Status()
		// A record may name a holder that is long dead. Only a renewal, or the lease's end, tells.
		for status.Leader == "" && status.Lease > 0 && ctx.Err() == nil {
			clock.Sleep(ctx, 20*time.Millisecond)
			status = node.Status()
		}
		status.Nodes = slices.DeleteFunc(status.Nodes, func(n caucus.NodeStatus) bool { return n.Role == caucus.RoleWitness })
		return status, nil
	})
}
