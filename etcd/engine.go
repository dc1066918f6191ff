// Package etcd keeps Caucus's elections in an etcd cluster.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/latest"
)

const (
	// rideOut covers one of etcd's own elections, which takes up to 2 s at its default timing.
	rideOut = 3 * time.Second
	// maxData lets the old value and the new one both fit in etcd's default limit on a request.
	maxData = 512 << 10
)

// New returns an engine for caucus.Config. The default election is the key /caucus/CLUSTER, and all
// else is under /caucus/CLUSTER/. Close the client after the nodes that use it.
//
// The engine makes the client reconnect when its connection goes silent. If the client has a user
// name, New also wraps client.Auth so that an expired login is renewed; call it before other
// goroutines use that client.
func New(client *clientv3.Client) engine.Engine {
	if client != nil {
		repairLogin(client)
	}
	return opener{client}
}

type opener struct{ client *clientv3.Client }

func (o opener) Open(cluster string) (engine.Store, error) {
	switch {
	case o.client == nil:
		return nil, errors.New("the etcd engine has no client; make one with clientv3.New")
	case cluster == "" || strings.Contains(cluster, "/"):
		return nil, fmt.Errorf("the cluster's name, %q, cannot be part of a key; it must be one word with no '/'", cluster)
	}
	s := &store{client: o.client, layout: layout{cluster}, link: newLink(o.client)}
	s.location = fmt.Sprintf("key %s in etcd at %s", s.key(engine.Default), strings.Join(s.link.endpoints(), ","))
	s.heartbeats = startHeartbeats(o.client)
	return s, nil
}

// store implements engine.Confirmer. No record is tied to one of etcd's own leases, since every
// change of etcd's leader extends those.
type store struct {
	layout
	client     *clientv3.Client
	link       *link
	heartbeats *heartbeats
	location   string
	// lastChange is the revision of the latest write under the prefix, as each confirmation finds it.
	lastChange latest.Value[int64]
}

func (s *store) Info() engine.Info {
	return engine.Info{Kind: "etcd", Location: s.location, RideOut: rideOut, MaxData: maxData}
}

func (s *store) Close() { s.heartbeats.stop() }

// commit runs a transaction. Key is the one to name if rights are missing.
func (s *store) commit(ctx context.Context, key string, conditions []clientv3.Cmp, then ...clientv3.Op) (response *clientv3.TxnResponse, err error) {
	err = s.link.call(ctx, func() (err error) {
		response, err = s.client.Txn(ctx).If(conditions...).Then(then...).Commit()
		return err
	})
	return response, s.explain(key, err)
}

// never is a condition that cannot hold.
func never(key string) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "<", 0)}
}

func (s *store) Check(ctx context.Context, access engine.Access) error {
	for _, span := range s.spans(access.Scope) {
		// etcd checks the rights to a branch, also one that cannot be taken.
		ops := []clientv3.Op{clientv3.OpGet(span.key, span.options...)}
		if access.Write {
			ops = append(ops, clientv3.OpPut(span.key, ""))
		}
		if _, err := s.commit(ctx, span.key, never(span.key), ops...); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) Read(ctx context.Context, name string) (engine.Record, error) {
	key := s.key(name)
	response, err := s.commit(ctx, key, nil, clientv3.OpGet(key))
	if err != nil {
		return engine.Record{}, err
	}
	pairs := response.Responses[0].GetResponseRange().Kvs
	if len(pairs) == 0 {
		return engine.Record{Name: name}, nil
	}
	return s.decode(name, pairs[0].ModRevision, pairs[0].Value)
}

// ifUnchanged runs ops provided that the record is still at the revision of old.
func (s *store) ifUnchanged(ctx context.Context, old engine.Record, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	key := s.key(old.Name)
	version, exists := old.Native.(version)
	conditions := []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "=", version.revision)}
	if exists {
		conditions = append(conditions, clientv3.Compare(clientv3.Value(key), "=", string(version.value)))
	}
	response, err := s.commit(ctx, key, conditions, ops...)
	if err == nil && !response.Succeeded {
		err = engine.ErrConflict
	}
	return response, err
}

func (s *store) Swap(ctx context.Context, old, next engine.Record) (engine.Record, error) {
	if err := s.Info().CheckSize(old.Name, next.Data); err != nil {
		return engine.Record{}, err
	}
	value := encode(next)
	response, err := s.ifUnchanged(ctx, old, clientv3.OpPut(s.key(old.Name), string(value)))
	if err != nil {
		return engine.Record{}, err
	}
	return s.decode(old.Name, response.Header.Revision, value)
}

func (s *store) Delete(ctx context.Context, old engine.Record) error {
	_, err := s.ifUnchanged(ctx, old, clientv3.OpDelete(s.key(old.Name)))
	return err
}

// Confirm sends a transaction with a write in it that never runs. etcd orders any such transaction
// in its log, and makes no revision for one that changes nothing. A plain read would not do, since
// some releases of etcd have answered those from a deposed leader.
func (s *store) Confirm(ctx context.Context, record engine.Record) error {
	key := s.key(record.Name)
	ops := []clientv3.Op{clientv3.OpTxn(never(key), []clientv3.Op{clientv3.OpPut(key, "")}, nil)}
	if record.Name != engine.Default { // whose holder may have the rights to no other key
		ops = append(ops, clientv3.OpGet(s.prefix(), append(clientv3.WithLastRev(), clientv3.WithKeysOnly())...))
	}
	response, err := s.ifUnchanged(ctx, record, ops...)
	if err != nil {
		return err
	}
	s.heartbeats.send(key, record.Lease)
	for _, pair := range response.Responses[len(ops)-1].GetResponseRange().GetKvs() {
		s.lastChange.Publish(pair.ModRevision)
	}
	return nil
}

func (s *store) Silence(ctx context.Context, record engine.Record) (time.Duration, error) {
	return s.age(ctx, s.key(record.Name))
}

func (s *store) Announce(ctx context.Context, process string) error {
	s.heartbeats.send(s.presence(process), 0)
	return ctx.Err()
}

func (s *store) Absence(ctx context.Context, process string) (time.Duration, error) {
	return s.age(ctx, s.presence(process))
}

// presence names a process's heartbeat. No such key is ever written.
func (s *store) presence(process string) string { return s.key(engine.Default) + " " + process }

func (s *store) age(ctx context.Context, key string) (silence time.Duration, err error) {
	err = s.link.call(ctx, func() (err error) {
		silence, err = s.heartbeats.age(ctx, key)
		return err
	})
	return silence, s.explain(key, err)
}

func (s *store) explain(key string, err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		if strings.HasPrefix(key, s.prefix()) {
			key = "--prefix " + s.prefix()
		}
		return engine.Denied(fmt.Errorf("%w; grant it with 'etcdctl role grant-permission ROLE readwrite %s', or only read for status", err, key))
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w; this etcd needs a user and a password", err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; compact and defragment etcd, disarm its alarm, and run it with --auto-compaction-retention", err)
	}
	return err
}
