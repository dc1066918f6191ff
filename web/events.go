package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/caucus/caucus"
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
	Cause caucus.Cause `json:"cause,omitempty"`
	Since time.Time    `json:"since,omitzero"`
}

func eventsHandler(node Node) http.HandlerFunc {
	streams := make(chan struct{}, maxStreams)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case streams <- struct{}{}:
			defer func() { <-streams }()
		default:
			http.Error(w, fmt.Sprintf("%d event streams are open already; close one, or poll /leader", maxStreams), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
		if r.Method != http.MethodHead {
			_ = stream(w, node.Watch(r.Context()))
		}
	}
}

// stream sends the changes until they end or the client fails.
func stream(w http.ResponseWriter, changes <-chan caucus.Leadership) error {
	controller := http.NewResponseController(w)
	for {
		message := ":\n\n"
		select {
		case <-time.After(heartbeat):
		case change, open := <-changes:
			if !open {
				return nil
			}
			data, err := json.Marshal(event{holderOf(change), change.Cause, change.Since})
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
