package postgres

import (
	"maps"
	"sync"
	"time"
)

// forgetAfter is how long a record's history is kept after anyone last asked about it.
const forgetAfter = time.Hour

// lockHistory remembers since when each record has shown the same last lock.
type lockHistory struct {
	mu      sync.Mutex
	records map[string]lastLock
}

type lastLock struct {
	transaction         string
	firstSeen, lastSeen time.Time
}

// observe notes a record's last lock, and returns how long ago that lock was first seen.
func (h *lockHistory) observe(name, transaction string, now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.records == nil {
		h.records = map[string]lastLock{}
	}
	lock, known := h.records[name]
	if !known {
		maps.DeleteFunc(h.records, func(_ string, old lastLock) bool { return now.Sub(old.lastSeen) > forgetAfter })
	}
	if !known || lock.transaction != transaction {
		lock = lastLock{transaction: transaction, firstSeen: now}
	}
	lock.lastSeen = now
	h.records[name] = lock
	return now.Sub(lock.firstSeen)
}
