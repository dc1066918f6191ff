package web

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/caucus/caucus"
)

// statusLifetime bounds what clients can cost the lease: Node.Status takes its lock.
const statusLifetime = 250 * time.Millisecond

// sharedStatus gives all clients one recent Status. It never lags behind a change of leader.
type sharedStatus struct {
	node Node

	mu     sync.Mutex
	latest snapshot
}

type snapshot struct {
	caucus.Status
	taken   time.Time
	encoded func() ([]byte, error)
}

func (s *sharedStatus) get() snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.latest.taken) >= statusLifetime || s.node.Leader().Token != s.latest.Token {
		status := s.node.Status()
		s.latest = snapshot{status, time.Now(), sync.OnceValues(func() ([]byte, error) {
			text, err := json.Marshal(status)
			return append(text, '\n'), err
		})}
	}
	return s.latest
}

func (s *sharedStatus) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	text, err := s.get().encoded()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(text)
}
