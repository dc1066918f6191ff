package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/recovery"
	"github.com/caucus/caucus/internal/builtin/store"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh"
)

const (
	// minRecoveryWait covers a lease of the default length that the member never heard of.
	minRecoveryWait = 2 * time.Second
	// oldMembersTimeout is how long the old members have to answer.
	oldMembersTimeout = 3 * time.Second
)

func newRecoverCommand() *cobra.Command {
	var flags directoryFlags
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a new cluster from one member, after a majority is lost for good",
		Long: `Make a new cluster from one stopped member's data directory, after a majority is lost for
good. It keeps that member's checkpoints and pins, and tokens still rise. --peers lists the
new cluster's members. This one can lead alone, and the others join from empty directories.

First make sure that every other old member is stopped or gone. If a majority of them still
runs out of this node's reach, there will be two leaders until the two clusters meet. Then
the old members stop for good.`,
		Example: "  caucus recover --name c --peers a=10.0.0.1:7420,b=10.0.0.2:7420,c=10.0.0.3:7420 --data-dir state",
		Args:    cobra.NoArgs,
		RunE:    action(func(cmd *cobra.Command, _ []string) error { return flags.recoverCluster(cmd) }),
	}
	flags.register(cmd, "the cluster's `FILE` of secrets; with it, recover refuses if the old members still have a majority")
	return cmd
}

func (f *directoryFlags) recoverCluster(cmd *cobra.Command) error {
	peers, err := f.peers(cmd)
	if err != nil {
		return err
	}
	var secrets []string
	if f.cluster.secretFile != "" {
		if secrets, err = readSecrets(f.cluster.secretFile); err != nil {
			return err
		}
	}
	if !store.Exists(f.dir) {
		return fmt.Errorf("%q is not a data directory; give the --data-dir of a member that survived", f.dir)
	}
	disk, err := store.Open(f.dir, f.cluster.cluster, f.name)
	if err != nil {
		return err
	}
	defer disk.Close()
	survivor, err := recovery.Read(disk.Load())
	if err != nil {
		return fmt.Errorf("cannot recover from data directory %q: %w", f.dir, err)
	}

	out, lost := cmd.OutOrStdout(), otherMembers(survivor.Membership(), f.name)
	if len(lost) > 0 {
		fmt.Fprintf(out, "This rests on your word that the other old members (%s) are stopped or gone.\n"+
			"If a majority still runs, there will be two leaders until it meets the new cluster.\n", joinNames(lost))
	}
	wait := max(survivor.LongestLease, disk.Quarantine(), minRecoveryWait).Truncate(100*time.Millisecond) + 100*time.Millisecond
	fmt.Fprintf(out, "Waiting %v for the old cluster's longest lease to run out.\n", wait)
	clock.Sleep(cmd.Context(), wait)
	if err := f.refuseIfRunning(cmd.Context(), lost, peers, secrets); err != nil {
		return err
	}
	if cmd.Context().Err() != nil {
		return &exitError{exitInterrupted, errors.New("interrupted, and nothing was changed")}
	}

	record, err := survivor.Found(recovery.Founding{Cluster: rand.Uint64() | 1, Name: f.name, ID: disk.ID(), Peers: peers, Now: time.Now()})
	if err != nil {
		return err
	}
	if err := disk.Append(record); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nRecovered: %s is the only voter of a new cluster. Checkpoints that had not reached it are lost.\n"+
		"Start %[1]s with these --peers and this --data-dir.\n", f.name)
	if joining := otherMembers(record.Snapshot.Membership, f.name); len(joining) > 0 {
		fmt.Fprintf(out, "Start the others (%s) on empty data directories; each votes once it has caught up.\n", joinNames(joining))
	}
	_, err = fmt.Fprintln(out, "An old member that meets the new cluster stops for good, and says why.")
	return err
}

// refuseIfRunning asks the other old members whether they still have a majority. Silence is what is expected.
func (f *directoryFlags) refuseIfRunning(ctx context.Context, old, peers map[string]string, secrets []string) error {
	if len(secrets) == 0 || len(old) == 0 {
		return nil
	}
	addresses := maps.Clone(old)
	for name := range addresses {
		if address, listed := peers[name]; listed {
			addresses[name] = address
		}
	}
	ctx, cancel := context.WithTimeout(ctx, oldMembersTimeout)
	defer cancel()
	switch status, err := (caucus.Client{Peers: addresses, Secrets: secrets, Cluster: f.cluster.cluster}).Status(ctx); {
	case errors.Is(err, mesh.ErrSecret):
		return fmt.Errorf("an old member still runs, but cannot be asked, so nothing was changed: %w", err)
	case status.Connected || status.Leader != "":
		return fmt.Errorf("the old cluster still runs, and %s is in touch with a majority, so nothing was changed; "+
			"start this node as it is, and use 'caucus member' to change the members", status.Node)
	}
	return nil
}

// otherMembers returns addresses by name.
func otherMembers(membership *builtinpb.Membership, than string) map[string]string {
	others := map[string]string{}
	for _, member := range membership.Members {
		if member.Name != than {
			others[member.Name] = member.Address
		}
	}
	return others
}

func joinNames(members map[string]string) string {
	return strings.Join(slices.Sorted(maps.Keys(members)), ", ")
}
