// Package etcd keeps a Caucus lease in an etcd cluster.
package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/hosted"
)

const (
	keyPrefix = "/caucus/"

	// defaultLease rides out one of etcd's own elections, at etcd's default timing.
	defaultLease = 5 * time.Second
	minLease     = time.Second
)

// New returns an engine for [caucus.Config] that keeps the lease in the key /caucus/CLUSTER.
// The lease is 5 s by default, and at least 1 s. A term's token is the revision of the write that
// began it. Close the client after the nodes that use it.
func New(client *clientv3.Client) caucus.Engine {
	return hosted.Opener(func(cluster string) (hosted.Store, error) {
		if client == nil {
			return nil, errors.New("the etcd engine has no client; make one with clientv3.New")
		}
		return &record{client: client, cluster: cluster, key: keyPrefix + cluster}, nil
	})
}

// record is the key that holds a cluster's lease. It is not tied to one of etcd's own leases,
// since every change of etcd's leader extends those.
type record struct {
	client       *clientv3.Client
	cluster, key string
}

type value struct {
	Cluster string `json:"cluster"`
	hosted.Record
}

func (r *record) String() string {
	return fmt.Sprintf("key %s in etcd at %s", r.key, strings.Join(r.client.Endpoints(), ","))
}

func (r *record) Length(shortest time.Duration) time.Duration {
	return max(cmp.Or(shortest, defaultLease), minLease)
}

func (r *record) Check(ctx context.Context, write bool) error {
	if err := r.checkConnection(ctx); err != nil || !write {
		return err
	}
	// etcd checks the right to every branch, also one that cannot be taken.
	never := clientv3.Compare(clientv3.ModRevision(r.key), "<", 0)
	_, err := r.client.Txn(ctx).If(never).Then(clientv3.OpPut(r.key, "")).Commit()
	return r.explain(err)
}

// checkConnection says why no endpoint is connected, where the client would wait in silence.
func (r *record) checkConnection(ctx context.Context) error {
	conn := r.client.ActiveConnection()
	if conn == nil || conn.GetState() == connectivity.Ready {
		return nil
	}
	conn.ResetConnectBackoff() // which grows to two minutes in an outage
	_, err := etcdserverpb.NewKVClient(conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(r.key)}, grpc.WaitForReady(false))
	if failure := status.Convert(err); failure.Code() == codes.Unavailable {
		return fmt.Errorf("%s; check the endpoints, their scheme and the certificates", failure.Message())
	}
	return nil
}

func (r *record) Read(ctx context.Context) (hosted.Entry, error) {
	entry, _, err := r.read(ctx)
	return entry, err
}

func (r *record) read(ctx context.Context) (entry hosted.Entry, revision int64, err error) {
	if err := r.checkConnection(ctx); err != nil {
		return entry, 0, err
	}
	response, err := r.client.Get(ctx, r.key)
	if err != nil {
		return entry, 0, r.explain(err)
	}
	if len(response.Kvs) > 0 {
		entry, err = r.decode(response.Kvs[0])
	}
	return entry, response.Header.Revision, err
}

func (r *record) Swap(ctx context.Context, old hosted.Entry, next hosted.Record) (hosted.Entry, error) {
	encoded, err := json.Marshal(value{r.cluster, next})
	if err != nil {
		return hosted.Entry{}, err
	}
	unchanged := clientv3.Compare(clientv3.ModRevision(r.key), "=", int64(old.Revision))
	response, err := r.client.Txn(ctx).If(unchanged).Then(clientv3.OpPut(r.key, string(encoded))).Commit()
	if err != nil {
		return hosted.Entry{}, r.explain(err)
	}
	if !response.Succeeded {
		return hosted.Entry{}, hosted.ErrConflict
	}
	return hosted.Entry{Record: next, Revision: uint64(response.Header.Revision)}, nil
}

func (r *record) Watch(ctx context.Context, see func(hosted.Entry)) error {
	entry, revision, err := r.read(ctx)
	if err != nil {
		return err
	}
	if entry.Revision != 0 {
		see(entry)
	}
	// A member that has lost its quorum then ends the watch, instead of falling silent.
	for response := range r.client.Watch(clientv3.WithRequireLeader(ctx), r.key, clientv3.WithRev(revision+1)) {
		if err := response.Err(); err != nil {
			return r.explain(err)
		}
		for _, event := range response.Events {
			if event.Type == clientv3.EventTypeDelete {
				entry = hosted.Entry{}
			} else if entry, err = r.decode(event.Kv); err != nil {
				return err
			}
			see(entry)
		}
	}
	return nil
}

func (r *record) Close() {}

func (r *record) decode(pair *mvccpb.KeyValue) (hosted.Entry, error) {
	var v value
	if json.Unmarshal(pair.Value, &v) != nil || v.Cluster != r.cluster {
		return hosted.Entry{}, errors.New("the key holds something other than this cluster's lease; choose another cluster name, or delete the key")
	}
	return hosted.Entry{Record: v.Record, Revision: uint64(pair.ModRevision)}, nil
}

func (r *record) explain(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w; grant it with 'etcdctl role grant-permission ROLE readwrite %s'", err, r.key)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w; this etcd needs a user and a password", err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; compact and defragment etcd, disarm its alarm, and run it with --auto-compaction-retention", err)
	}
	return err
}
