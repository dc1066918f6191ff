// Package storetest helps to test what is particular to one engine's server.
package storetest

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

// timeout bounds each wait. It allows for a machine that is very busy, and is still well short of the
// time in which TCP gives up on a silent connection.
const timeout = 40 * time.Second

// Held is what a holder writes.
var Held = engine.Record{Data: []byte("held"), Holder: "a_1", Lease: 12 * time.Second, Renews: true}

// Together runs subtests at once, however few the cores, since they mostly wait.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// WantError checks an error's text against a regular expression.
func WantError(t *testing.T, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("the error is %v\nwant one that matches %s", err, pattern)
	}
}

// WantDenied is like WantError, for an error that must also match engine.ErrDenied.
func WantDenied(t *testing.T, err error, pattern string) {
	t.Helper()
	if WantError(t, err, pattern); !errors.Is(err, engine.ErrDenied) {
		t.Errorf("%v does not match ErrDenied", err)
	}
}

// Store is a store whose added methods fail the test.
type Store struct {
	engine.Store
	Cluster string

	t *testing.T
}

// Open opens the cluster that is named after the test, until the test ends.
func Open(t *testing.T, e engine.Engine) *Store {
	t.Helper()
	_, last, _ := strings.Cut(t.Name(), "/")
	words := regexp.MustCompile(`[a-z0-9]+`).FindAllString("test "+strings.ToLower(last), -1)
	return OpenCluster(t, e, strings.Join(words, "-"))
}

// OpenCluster opens a cluster until the test ends.
func OpenCluster(t *testing.T, e engine.Engine, cluster string) *Store {
	t.Helper()
	store, err := e.Open(cluster)
	s := &Store{store, cluster, t}
	s.Must(err)
	t.Cleanup(store.Close)
	return s
}

func (s *Store) Must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Store) WantConflict(err error) {
	s.t.Helper()
	if !errors.Is(err, engine.ErrConflict) {
		s.t.Fatalf("got %v, want a conflict", err)
	}
}

func (s *Store) context() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	s.t.Cleanup(cancel)
	return ctx
}

// Create makes a record that is Held.
func (s *Store) Create(name string) engine.Record {
	s.t.Helper()
	return s.Write(engine.Record{Name: name}, Held)
}

func (s *Store) Write(old, next engine.Record) engine.Record {
	s.t.Helper()
	record, err := s.Swap(s.context(), old, next)
	s.Must(err)
	return record
}

func (s *Store) Confirm(record engine.Record) error {
	return s.Store.(engine.Confirmer).Confirm(s.context(), record)
}

// Want reads a record that must be in the given state.
func (s *Store) Want(name string, state engine.State) engine.Record {
	s.t.Helper()
	record, err := s.Read(s.context(), name)
	s.Must(err)
	if record.State != state {
		s.t.Fatalf("the record is %v, want %v: %+v", record.State, state, record)
	}
	return record
}

// Eventually tries until a try succeeds. Like Caucus, it does not wait for one before it starts the next.
func (s *Store) Eventually(what string, try func(context.Context) bool) {
	s.t.Helper()
	ctx, succeed := context.WithCancel(s.context())
	defer succeed()
	var trying sync.WaitGroup
	for ctx.Err() == nil {
		trying.Go(func() {
			if try(ctx) {
				succeed()
			}
		})
		select {
		case <-time.After(400 * time.Millisecond):
		case <-ctx.Done():
		}
	}
	trying.Wait()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.t.Fatalf("timed out before %s", what)
	}
}

// Watch is a watch that lasts until its test ends.
type Watch struct {
	// Ended has the watch's error once it has returned.
	Ended chan error

	t       *testing.T
	records chan engine.Record
}

func (s *Store) StartWatch(scope engine.Scope) *Watch {
	w, ctx := &Watch{make(chan error, 1), s.t, make(chan engine.Record, 1000)}, s.t.Context()
	var running sync.WaitGroup
	running.Go(func() {
		w.Ended <- s.Watch(ctx, scope, func(update engine.Update) {
			for _, record := range update.Records {
				w.records <- record
			}
		})
	})
	s.t.Cleanup(running.Wait)
	return w
}

// Await returns the next record that the watch shows in the given state.
func (w *Watch) Await(state engine.State) engine.Record {
	w.t.Helper()
	for deadline := time.After(timeout); ; {
		select {
		case record := <-w.records:
			if record.State == state {
				return record
			}
		case err := <-w.Ended:
			w.t.Fatalf("the watch ended before it showed a record that is %v: %v", state, err)
		case <-deadline:
			w.t.Fatalf("the watch shows no record that is %v", state)
		}
	}
}

// AwaitEnd returns the error with which the watch ends.
func (w *Watch) AwaitEnd() error {
	w.t.Helper()
	select {
	case err := <-w.Ended:
		return err
	case <-time.After(timeout):
		w.t.Fatal("the watch does not end")
		return nil
	}
}

// SurvivesSilence checks an engine that reaches its server through the proxy. Once its connections
// have gone silent, later calls and watches must work.
func SurvivesSilence(t *testing.T, e engine.Engine, proxy *testserver.Proxy) {
	store := Open(t, e)
	record, old := store.Create(engine.Default), store.StartWatch(engine.DefaultOnly)
	old.Await(engine.Intact)
	record = store.Write(record, Held)
	old.Await(engine.Intact) // so the watch is in place, and another connection is idle
	proxy.Silence()
	silenced := time.Now()
	store.Eventually("a write lands", func(ctx context.Context) bool {
		_, err := store.Swap(ctx, record, Held)
		return err == nil
	})
	t.Logf("a write landed %v after the connection went silent", time.Since(silenced))
	watch := store.StartWatch(engine.DefaultOnly)
	store.Must(store.Delete(t.Context(), watch.Await(engine.Intact)))
	watch.Await(engine.Missing)
	if _, confirms := store.Store.(engine.Confirmer); confirms {
		// Nothing else would tell a follower that its watch is dead. It may recover, or end.
		select {
		case <-old.Ended:
		case <-old.records:
		case <-time.After(timeout):
			t.Error("the old watch neither ends nor shows the changes")
		}
	}
}
