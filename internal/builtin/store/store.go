// Package store keeps a member's identity and its log of records in a data directory.
//
// The directory holds a lock, the identity in caucus.db, and the records in caucus.log. The identity
// is written last, when a directory is made or migrated, so that one rename decides its format.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
)

const (
	lockName     = "lock"
	identityName = "caucus.db"
	logName      = "caucus.log"
	draftSuffix  = ".new"
)

// Store is an open, locked data directory. It is safe for concurrent use.
type Store struct {
	dir        string
	lock       *flock.Flock
	owner      identity
	quarantine time.Duration
	fault      atomic.Pointer[error] // the result of the last check

	mu           sync.Mutex
	loaded       *pb.Record
	unmigrated   *pb.Record  // the state of a directory that is still in format 1
	identityFile fs.FileInfo // nil while it is being replaced
	log          *logFile    // nil in format 1
	renamed      bool        // the log's name may not be on disk yet
	closed       bool
}

// Exists reports whether dir has ever been opened as a data directory.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, identityName))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open locks dir for the named node of a cluster, making it first if need be.
// A directory that it refuses is left as it was.
func Open(dir, cluster, name string) (*Store, error) {
	dir, err := filepath.Abs(dir) // the program may change its working directory
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, lockName))}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, s.explain(err)
	}
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return nil, s.explain(err)
	case !locked:
		return nil, fmt.Errorf("data directory %q is in use by another node; stop that one, or give each node its own directory", dir)
	}
	if err := s.open(cluster, name); err != nil {
		_ = s.Close() // the refusal is what the user must read
		return nil, err
	}
	return s, nil
}

func (s *Store) open(cluster, name string) (err error) {
	switch s.owner, err = readIdentity(s.path(identityName)); {
	case errors.Is(err, fs.ErrNotExist):
		s.owner = identity{id: newID(), cluster: cluster, name: name}
		return s.explain(s.create())
	case err != nil:
		return s.explain(err)
	case s.owner.cluster != cluster:
		return fmt.Errorf("data directory %q belongs to cluster %q, not %q; correct the cluster's name, or use another directory", s.dir, s.owner.cluster, cluster)
	case s.owner.name != name:
		return fmt.Errorf("data directory %q belongs to node %q, not %q; correct the node's name, or use another directory", s.dir, s.owner.name, name)
	}
	if s.identityFile, err = os.Stat(s.path(identityName)); err != nil {
		return s.explain(err)
	}
	if s.owner.version == 1 {
		return s.explain(s.openFormat1())
	}
	return s.explain(s.openLog())
}

func (s *Store) create() error {
	// A crash while the directory was being made leaves an empty log. Any other has lost its identity.
	switch _, sum, err := s.readLog(); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case proto.Size(sum) > 0:
		return damaged(identityName + " is missing")
	}
	s.loaded = new(pb.Record)
	if err := s.rewrite(s.loaded); err != nil {
		return err
	}
	// The directory itself may be new. A parent that cannot be read was not made just now.
	if err := syncDir(filepath.Dir(s.dir)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func (s *Store) openFormat1() (err error) {
	if s.owner.state == nil { // it never joined, so it has promised nothing
		s.loaded = new(pb.Record)
		return s.rewrite(s.loaded)
	}
	if s.unmigrated, s.quarantine, err = migrate(s.owner.state); err != nil {
		return damaged(err)
	}
	s.loaded = proto.CloneOf(s.unmigrated)
	return nil
}

func (s *Store) openLog() error {
	h, sum, err := s.readLog()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return damaged(logName + " is missing")
	case err != nil:
		return err
	case h.id != s.owner.id:
		return damaged(logName + " is from another directory")
	}
	// The last record may be whole and yet not on disk. A new file settles that, and drops a torn one.
	s.loaded = sum
	return s.rewrite(sum)
}

func (s *Store) readLog() (header, *pb.Record, error) {
	data, err := os.ReadFile(s.path(logName))
	if err != nil {
		return header{}, nil, err
	}
	return decodeLog(data)
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// explain adds the directory's name and what to do about it.
func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errDamaged):
		return fmt.Errorf("data directory %q is %w; move it away, and the node will rejoin as a new member if a majority is intact", s.dir, err)
	case errors.Is(err, errNewer):
		return fmt.Errorf("data directory %q has %w; upgrade caucus", s.dir, err)
	}
	return fmt.Errorf("cannot write to data directory %q: %w; check its permissions and free space", s.dir, err)
}

// ID returns the random number that the directory was given when it was made. It is a valid Raft ID.
func (s *Store) ID() uint64 { return s.owner.id }

// Load returns the sum of the records that Open found. Call it once: the store keeps no copy.
func (s *Store) Load() *pb.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded := s.loaded
	s.loaded = nil
	return loaded
}

// Quarantine returns how long a promise made in format 1 may still run, counted from Open. Format 2
// does not record it, so the caller must neither vote nor append until it has passed. The first
// append then rewrites the directory.
func (s *Store) Quarantine() time.Duration { return s.quarantine }

// Append adds a record, which is on disk when it returns. After an error the record may or may not be
// stored, and the caller must append the same one again.
func (s *Store) Append(record *pb.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(); err != nil {
		return err
	}
	if err := s.append(record); err != nil {
		return s.explain(err)
	}
	return s.check() // a write to a deleted file succeeds
}

func (s *Store) append(record *pb.Record) (err error) {
	if record.GetSnapshot() != nil {
		return s.rewrite(record)
	}
	var sum *pb.Record
	if s.unmigrated != nil {
		sum = proto.CloneOf(s.unmigrated)
	} else {
		if !s.renamed {
			if err := s.log.append(record); !errors.Is(err, errFull) {
				return err
			}
		}
		if sum, err = s.log.sum(); err != nil {
			return err
		}
	}
	Fold(sum, record)
	return s.rewrite(sum)
}

// rewrite replaces the log by one record, and brings the directory to the present format.
func (s *Store) rewrite(sum *pb.Record) error {
	log, err := createLog(s.dir, s.owner.id, sum)
	if err != nil {
		return err
	}
	if s.log != nil {
		_ = s.log.file.Close() // it has just been deleted
	}
	s.log, s.renamed = log, true
	if err := syncDir(s.dir); err != nil {
		return err
	}
	if s.owner.version != formatVersion {
		s.identityFile = nil
		err := writeIdentity(s.path(identityName), identity{version: formatVersion, id: s.owner.id, cluster: s.owner.cluster, name: s.owner.name})
		if err != nil {
			return err
		}
		if s.identityFile, err = os.Stat(s.path(identityName)); err != nil {
			return err
		}
		s.owner.version, s.owner.state, s.unmigrated = formatVersion, nil, nil
	}
	s.renamed = false
	return nil
}

// Check reports whether the directory or one of its files has been deleted, replaced or truncated
// since Open. It does not wait for an append, which makes the same check.
func (s *Store) Check() error {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		return s.check()
	}
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (s *Store) check() (err error) {
	if s.closed {
		return fmt.Errorf("data directory %q is closed", s.dir)
	}
	if s.identityFile != nil {
		err = checkSame(s.path(identityName), s.identityFile, s.identityFile.Size())
	}
	if err == nil && s.log != nil {
		err = s.log.check(s.dir)
	}
	if err != nil {
		if _, missing := os.Stat(s.dir); errors.Is(missing, fs.ErrNotExist) {
			err = errors.New("it was deleted or moved")
		}
		err = fmt.Errorf("data directory %q was changed under the running node (%w); restart the node on an empty directory, and it will rejoin as a new member if a majority is intact", s.dir, err)
	}
	s.fault.Store(&err)
	return err
}

// Close unlocks the directory, once any append has returned.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log != nil && !s.closed {
		err = s.log.file.Close()
	}
	s.closed = true
	return errors.Join(err, s.lock.Unlock())
}
