//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

const (
	ttlSeconds = 2 // the least that etcd grants at its default time-outs
	// A shard has as many campaigners as Caucus keeps claims in its queue. If every replica campaigned
	// for every shard, as it would have to without knowing the others, etcd would take far longer.
	campaigners = 3
)

type etcdReplica struct {
	session *concurrency.Session
	settings
}

func joinEtcd(ctx context.Context, s settings) (replica, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: s.servers, Context: ctx})
	if err != nil {
		return nil, err
	}
	session, err := concurrency.NewSession(client, concurrency.WithTTL(ttlSeconds))
	return etcdReplica{session, s}, err
}

// rank returns this replica's place among a shard's campaigners, or -1. A replica's shards have
// different successors, so that they land evenly when it dies.
func (r etcdReplica) rank(shard int) int {
	step := 1 + shard/r.replicas%max(1, r.replicas-1)
	for rank, offset := range [campaigners]int{0, step, step%max(1, r.replicas-1) + 1} {
		if (shard+offset)%r.replicas == r.index {
			return rank
		}
	}
	return -1
}

func (r etcdReplica) ownShards(ctx context.Context, work func(context.Context, int)) error {
	failures := make(chan error, 1)
	for rank := range campaigners {
		for shard := range r.shards {
			if r.rank(shard) != rank {
				continue
			}
			go func() {
				if err := concurrency.NewElection(r.session, fmt.Sprint("/shards/", shard)).Campaign(ctx, "owner"); err != nil {
					failures <- err
					return
				}
				work(r.session.Ctx(), shard)
			}()
		}
	}
	select {
	case err := <-failures:
		return err
	case <-r.session.Done():
		return errors.New("the etcd session has expired")
	}
}

func (r etcdReplica) takeAndRelease(ctx context.Context, name string) error {
	mutex := concurrency.NewMutex(r.session, "/"+name)
	if err := mutex.Lock(ctx); err != nil {
		return err
	}
	return mutex.Unlock(ctx)
}
