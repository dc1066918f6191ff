package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Memory is an engine for nodes in one process, such as those of a test. It works under
// [testing/synctest]. The zero value is ready to use.
type Memory struct {
	// Confirms makes its stores implement [Confirmer]. Set it before the first Open.
	Confirms bool

	mu       sync.Mutex
	clusters map[string]*memoryStore
}

// Open implements [Engine].
func (m *Memory) Open(cluster string) (Store, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clusters == nil {
		m.clusters = map[string]*memoryStore{}
	}
	if m.clusters[cluster] == nil {
		m.clusters[cluster] = &memoryStore{
			records: map[string]Record{}, confirmed: map[string]time.Time{}, announced: map[string]time.Time{},
			changed: make(chan struct{}),
		}
	}
	if m.Confirms {
		return memoryConfirmer{m.clusters[cluster]}, nil
	}
	return m.clusters[cluster], nil
}

type memoryStore struct {
	mu        sync.Mutex
	records   map[string]Record
	confirmed map[string]time.Time
	announced map[string]time.Time
	writes    int
	changed   chan struct{} // closed and replaced at each change
}

func (*memoryStore) Info() Info {
	return Info{Kind: "memory", Location: "record in memory", RideOut: time.Second, MaxData: 1 << 20}
}

func (*memoryStore) Check(ctx context.Context, _ Access) error { return ctx.Err() }

func (s *memoryStore) Read(ctx context.Context, name string) (Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.records[name]
	record.Name = name
	return record, ctx.Err()
}

// ifUnchanged runs act under the lock, provided that the record is still at the revision of old.
func (s *memoryStore) ifUnchanged(ctx context.Context, old Record, act func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.records[old.Name].Revision != old.Revision {
		return ErrConflict
	}
	act()
	return nil
}

func (s *memoryStore) Swap(ctx context.Context, old, next Record) (stored Record, err error) {
	if err := s.Info().CheckSize(old.Name, next.Data); err != nil {
		return Record{}, err
	}
	err = s.ifUnchanged(ctx, old, func() {
		s.writes++
		stored = Record{
			Name: old.Name, Revision: Revision(strconv.Itoa(s.writes)), State: Intact,
			Data: next.Data, Holder: next.Holder, Lease: next.Lease,
		}
		s.records[old.Name] = stored
		s.wakeWatchers()
	})
	return stored, err
}

func (s *memoryStore) Delete(ctx context.Context, old Record) error {
	return s.ifUnchanged(ctx, old, func() {
		delete(s.records, old.Name)
		delete(s.confirmed, old.Name)
		s.wakeWatchers()
	})
}

func (s *memoryStore) wakeWatchers() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *memoryStore) Watch(ctx context.Context, scope Scope, see func(Update)) error {
	var seen map[string]Record
	for {
		s.mu.Lock()
		current, changed := maps.Clone(s.records), s.changed
		s.mu.Unlock()
		maps.DeleteFunc(current, func(name string, _ Record) bool { return !scope.Includes(name) })
		if records := changes(seen, current); seen == nil || len(records) > 0 {
			see(Update{Records: records, Snapshot: seen == nil})
		}
		seen = current
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// changes lists what differs in a fixed order, so that tests repeat exactly.
func changes(before, after map[string]Record) (records []Record) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name].Revision != before[name].Revision {
			records = append(records, after[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name].State == Missing {
			records = append(records, Record{Name: name})
		}
	}
	return records
}

func (*memoryStore) Close() {}

type memoryConfirmer struct{ *memoryStore }

func (s memoryConfirmer) Confirm(ctx context.Context, record Record) error {
	return s.ifUnchanged(ctx, record, func() { s.confirmed[record.Name] = time.Now() })
}

func (s memoryConfirmer) Silence(ctx context.Context, record Record) (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.confirmed[record.Name]), ctx.Err()
}

func (s memoryConfirmer) Announce(ctx context.Context, process string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announced[process] = time.Now()
	return ctx.Err()
}

func (s memoryConfirmer) Absence(ctx context.Context, process string) (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.announced[process]), ctx.Err()
}
