//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"google.golang.org/grpc"
)

const (
	ttlSeconds = 2 // the least that etcd grants at its default time-outs
	// A shard has as many campaigners as Caucus keeps claims in its queue. If every replica campaigned
	// for every shard, as it would have to without knowing the others, etcd would take far longer.
	campaigners = 3
	// With every campaign in flight at once, the sessions' keep-alives wait so long that they expire.
	callsInFlight = 320
)

type etcdReplica struct {
	session *concurrency.Session
	settings
}

func joinEtcd(ctx context.Context, s settings) (replica, error) {
	turns := make(chan struct{}, max(16, callsInFlight/s.replicas))
	takeTurns := grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
			turns <- struct{}{}
			defer func() { <-turns }()
			return call(ctx, method, request, reply, conn, options...)
		})
	client, err := clientv3.New(clientv3.Config{Endpoints: s.servers, Context: ctx, DialOptions: []grpc.DialOption{takeTurns}})
	if err != nil {
		return nil, err
	}
	session, err := concurrency.NewSession(client, concurrency.WithTTL(ttlSeconds))
	return etcdReplica{session, s}, err
}

// connected holds from the start, since the session has been granted.
func (etcdReplica) connected() bool { return true }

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
				if err := concurrency.NewElection(r.session, fmt.Sprintf("/%s/%d", r.name, shard)).Campaign(ctx, "owner"); err != nil {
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
