package etcd

import (
	"context"
	"hash/fnv"
	"math"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// heartbeatTTL is how long etcd keeps a heartbeat beyond the lease of its record.
	heartbeatTTL = time.Minute
	// heartbeatTimeout is how long one may take before its stream is replaced.
	heartbeatTimeout = 2 * time.Second
	// forever is the age of a heartbeat of which there is no trace.
	forever = time.Duration(math.MaxInt64 / 2)
)

// heartbeats lets others see that a key is being confirmed. Each confirmation renews an etcd lease
// whose ID follows from the key, so what is left of the lease tells its age. The lease holds no key,
// which means that it needs no rights and makes no revision. It is only a hint, and may be lost.
type heartbeats struct {
	client  *clientv3.Client
	pending chan *etcdserverpb.LeaseGrantRequest
	cancel  context.CancelFunc
	stopped chan struct{}
}

func startHeartbeats(client *clientv3.Client) *heartbeats {
	ctx, cancel := context.WithCancel(context.Background())
	h := &heartbeats{client, make(chan *etcdserverpb.LeaseGrantRequest, 256), cancel, make(chan struct{})}
	go func() {
		defer close(h.stopped)
		// A client of an embedded server has no connection. Its records always look silent.
		for client.ActiveConnection() != nil && ctx.Err() == nil {
			h.sendUntilFailure(ctx)
		}
	}()
	return h
}

func (h *heartbeats) stop() {
	h.cancel()
	<-h.stopped
}

func leaseID(key string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return int64(hash.Sum64()>>1 | 1)
}

// send returns at once.
func (h *heartbeats) send(key string, lease time.Duration) {
	select {
	case h.pending <- &etcdserverpb.LeaseGrantRequest{ID: leaseID(key), TTL: int64((lease + heartbeatTTL).Seconds())}:
	default:
	}
}

// sendUntilFailure keeps one stream for all heartbeats, since the client logs in for each new one.
func (h *heartbeats) sendUntilFailure(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	leases := etcdserverpb.NewLeaseClient(h.client.ActiveConnection())
	var stream etcdserverpb.Lease_LeaseKeepAliveClient
	renew := func(lease *etcdserverpb.LeaseGrantRequest) (err error) {
		defer time.AfterFunc(heartbeatTimeout, cancel).Stop()
		if stream == nil {
			if stream, err = leases.LeaseKeepAlive(ctx); err != nil {
				return err
			}
		}
		if err := stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: lease.ID}); err != nil {
			return err
		}
		response, err := stream.Recv()
		if err == nil && response.TTL <= 0 {
			_, err = leases.LeaseGrant(ctx, lease)
		}
		return err
	}
	for {
		select {
		case lease := <-h.pending:
			if renew(lease) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// age returns the whole seconds since the key's last heartbeat.
func (h *heartbeats) age(ctx context.Context, key string) (time.Duration, error) {
	lease, err := h.client.TimeToLive(ctx, clientv3.LeaseID(leaseID(key)))
	switch {
	case err != nil:
		return 0, err
	case lease.TTL < 0:
		return forever, nil
	}
	// etcd rounds what is left down, so a second is gone as soon as the lease has been renewed.
	return time.Duration(max(0, lease.GrantedTTL-lease.TTL-1)) * time.Second, nil
}
