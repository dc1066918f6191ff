// Package store keeps a node's identity and state in its data directory.
package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"
)

const (
	lockName  = "lock"
	stateName = "caucus.db"
)

// Store is an open, locked data directory. It is safe for concurrent use.
type Store struct {
	dir  string
	lock *flock.Flock
	db   *bbolt.DB
	id   uint64

	mu    sync.Mutex
	saved record
}

// Open locks dir for the named node of a cluster, making it first if need be.
// A directory that it refuses is left as it was.
func Open(dir, cluster, name string) (*Store, error) {
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, lockName))}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, s.unusable(err)
	}
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return nil, s.unusable(err)
	case !locked:
		return nil, fmt.Errorf("data directory %q is in use by another node; stop that one, or give each node its own directory", dir)
	}
	if err := s.load(cluster, name); err != nil {
		_ = s.lock.Unlock() // the refusal is what the user must read
		return nil, err
	}
	return s, nil
}

func (s *Store) load(cluster, name string) error {
	path := filepath.Join(s.dir, stateName)
	found, err := read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		found = record{id: newID(), cluster: cluster, name: name}
	case errors.Is(err, errDamaged):
		return fmt.Errorf("data directory %q is %w; move it away, and the node will rejoin as a new member if a majority is intact", s.dir, err)
	case errors.Is(err, errNewer):
		return fmt.Errorf("data directory %q has %w; upgrade caucus", s.dir, err)
	case err != nil:
		return s.unusable(err)
	case found.cluster != cluster:
		return fmt.Errorf("data directory %q belongs to cluster %q, not %q; correct the cluster's name, or use another directory", s.dir, found.cluster, cluster)
	case found.name != name:
		return fmt.Errorf("data directory %q belongs to node %q, not %q; correct the node's name, or use another directory", s.dir, found.name, name)
	}
	if s.db, err = replace(path, found); err != nil {
		return s.unusable(err)
	}
	s.id, s.saved = found.id, found
	return nil
}

func (s *Store) unusable(cause error) error {
	return fmt.Errorf("cannot write to data directory %q: %w; check its permissions and free space", s.dir, cause)
}

// ID returns the random, non-zero number that the directory was given when it was made.
func (s *Store) ID() uint64 { return s.id }

// State returns the state as last saved, or nil if there is none.
func (s *Store) State() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.saved.state)
}

// Save replaces the state. It is on disk when Save returns.
func (s *Store) Save(state []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.saved
	next.state = slices.Clone(state)
	if err := write(s.db, next); err != nil {
		return s.unusable(err)
	}
	s.saved = next
	return nil
}

// Close unlocks the directory.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.lock.Unlock()) }

func newID() uint64 {
	var random [8]byte
	for {
		_, _ = rand.Read(random[:]) // never fails
		if id := binary.LittleEndian.Uint64(random[:]); id != 0 {
			return id
		}
	}
}
