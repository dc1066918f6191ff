package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/election"
)

const (
	// maxStreams bounds the node's work at a change of leader, and leaves connections for /leader.
	maxStreams = 256
	// heartbeat keeps proxies from closing a quiet stream, and lets both ends notice a dead one.
	heartbeat = 15 * time.Second
	// writePatience is how long a client that has stopped reading keeps its stream.
	writePatience = 10 * time.Second
)

type event struct {
	holder
	Cause  caucus.Cause `json:"cause,omitempty"`
	Since  time.Time    `json:"since,omitzero"`
	Detail string       `json:"detail,omitempty"`
}

func (s *server) serveEvents(w http.ResponseWriter, r *http.Request) error {
	about, err := s.subjectOf(r)
	if err == nil {
		err = s.admit(about)
	}
	if err != nil {
		return err
	}
	select {
	case s.streams <- struct{}{}:
		defer func() { <-s.streams }()
	default:
		return fmt.Errorf("%d event streams are open already; close one, or poll /leader", maxStreams)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	if r.Method != http.MethodHead {
		_ = stream(w, about, s.watch(r.Context(), about))
	}
	return nil
}

// watch follows every possible shard of an election whose count is not known, as when it has yet to exist.
func (s *server) watch(ctx context.Context, about subject) <-chan caucus.Leadership {
	switch {
	case about.shards != 1:
		return s.full.Shards(about.election, cmp.Or(about.shard+1, about.shards, election.MaxShards)).Watch(ctx)
	case about.election == caucus.DefaultElection:
		return s.node.Watch(ctx)
	}
	return s.full.Election(about.election).Watch(ctx)
}

// event turns a change into its event, and reports whether the request asked for it.
func (a subject) event(change caucus.Leadership) (e event, wanted bool) {
	wanted = change.Shard == a.shard
	if a.shard == noShard { // a shard that has never had an owner may not exist
		wanted = change.Shard < max(1, a.shards) || !change.Since.IsZero()
	}
	who := a.holder(change)
	if a.shards != 1 {
		who.Shard = &change.Shard
	}
	return event{who, change.Cause, change.Since, change.Detail}, wanted
}

// stream sends the changes until they end or the client fails.
func stream(w http.ResponseWriter, about subject, changes <-chan caucus.Leadership) error {
	controller := http.NewResponseController(w)
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for {
		message := ":\n\n"
		select {
		case <-beats.C:
		case change, open := <-changes:
			if !open {
				return nil
			}
			event, wanted := about.event(change)
			if !wanted {
				continue
			}
			data, err := json.Marshal(event)
			if err != nil {
				return err
			}
			message = fmt.Sprintf("data: %s\n\n", data)
		}
		// Middleware may hide deadlines. The stream works without them, and stays bounded in number.
		_ = controller.SetWriteDeadline(time.Now().Add(writePatience))
		fmt.Fprint(w, message)
		if err := controller.Flush(); err != nil {
			return err
		}
		_ = controller.SetWriteDeadline(time.Time{}) // HTTP/2 would end an idle stream at its deadline
	}
}
