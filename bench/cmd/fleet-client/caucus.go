//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/caucus/caucus"
)

// shardsPerElection is within the limit of one election, so more shards make several.
const shardsPerElection = 4000

type caucusReplica struct {
	node *caucus.Node
	settings
}

func joinCaucus(ctx context.Context, s settings) (replica, error) {
	secret, err := os.ReadFile(os.Getenv("CAUCUS_SECRET_FILE"))
	if err != nil {
		return nil, err
	}
	node, err := caucus.Start(ctx, caucus.Config{Name: fmt.Sprint("replica-", s.index), Join: s.servers, Secrets: strings.Fields(string(secret)), RideOut: s.rideOut})
	return caucusReplica{node, s}, err
}

func (r caucusReplica) connected() bool { return r.node.LocalStatus("").Connected }

func (r caucusReplica) ownShards(ctx context.Context, work func(context.Context, int)) error {
	failures := make(chan error)
	for first := 0; first < r.shards; first += shardsPerElection {
		shards := r.node.Shards(fmt.Sprint(r.name, "-", first), min(shardsPerElection, r.shards-first))
		go func() {
			failures <- shards.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
				work(ctx, first+term.Shard())
				return nil
			})
		}()
	}
	return <-failures
}

func (r caucusReplica) takeAndRelease(ctx context.Context, name string) error {
	return r.node.Election(name).Lead(ctx, func(context.Context, *caucus.Term) error { return nil })
}
