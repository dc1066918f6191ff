package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/caucus/caucus"
)

const (
	batchSize = 100
	// pause is the wait after a failure, and between looks at a shard that seems to have nothing new.
	pause = time.Second
)

// shard is one term's hold on a part of the outbox.
type shard struct {
	*replica
	term     *caucus.Term
	fence    string
	appends  sync.Mutex    // one at a time, so that two do not choose the same number
	appended chan struct{} // wakes the relay
}

// event is a row of the outbox, and what the webhook gets.
type event struct {
	Shard   int             `json:"shard"`
	Number  int64           `json:"number"`
	Key     string          `json:"key"`
	Payload json.RawMessage `json:"payload"`
}

// own is the work of one term. It outlasts failures of the database and the webhook, since returning
// would end all of this replica's terms, and another replica would fare no better.
func (r *replica) own(ctx context.Context, term *caucus.Term) error {
	s := &shard{replica: r, term: term, fence: fmt.Sprintf("outbox/%d", term.Shard()), appended: make(chan struct{}, 1)}
	defer r.owned[term.Shard()].Store(nil)
	for {
		err := s.serve(ctx)
		if ctx.Err() == nil {
			slog.Warn("cannot relay; trying again", "shard", term.Shard(), "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// serve takes the fence, opens the shard to requests, and relays until something fails.
func (s *shard) serve(ctx context.Context) error {
	if _, err := s.db.Exec(ctx, "CALL take_fence($1, $2)", s.fence, s.term.Token()); err != nil {
		return err
	}
	s.owned[s.term.Shard()].Store(s)
	return s.relay(ctx)
}

// append stores an event. A real service would change its own tables in the same transaction.
func (s *shard) append(ctx context.Context, key string, payload json.RawMessage) error {
	s.appends.Lock()
	defer s.appends.Unlock()
	err := pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT check_fence($1, $2)", s.fence, s.term.Token()); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "INSERT INTO outbox SELECT $1, coalesce(max(number), 0) + 1, $2, $3 FROM outbox WHERE shard = $1",
			s.term.Shard(), key, payload)
		return err
	})
	select {
	case s.appended <- struct{}{}:
	default:
	}
	return err
}

// relay delivers the events after the checkpoint, which is the number of the last one delivered. It
// delivers first and saves second, so a crash between the two repeats a batch and loses nothing.
func (s *shard) relay(ctx context.Context) error {
	delivered, err := s.lastDelivered(ctx)
	if err != nil {
		return err
	}
	for {
		rows, _ := s.db.Query(ctx, "SELECT shard, number, key, payload FROM outbox WHERE shard = $1 AND number > $2 ORDER BY number LIMIT $3",
			s.term.Shard(), delivered, batchSize) // the rows carry the error
		batch, err := pgx.CollectRows(rows, pgx.RowToStructByPos[event])
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-s.appended:
			case <-time.After(pause): // a commit can land after append has given up on it
			}
			continue
		}
		if err := s.deliver(ctx, batch); err != nil {
			return err
		}
		delivered = batch[len(batch)-1].Number
		// A term that has been told to stop still saves, so that its successor need not repeat the batch.
		if err := s.term.Checkpoint(context.WithoutCancel(ctx), strconv.AppendInt(nil, delivered, 10)); err != nil {
			return err
		}
	}
}

func (s *shard) lastDelivered(ctx context.Context) (int64, error) {
	saved, err := s.term.LastCheckpoint(ctx)
	if err != nil || len(saved) == 0 {
		return 0, err
	}
	return strconv.ParseInt(string(saved), 10, 64)
}

func (s *shard) deliver(ctx context.Context, batch []event) error {
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// A transport follows no redirect. A client would, as a GET without the events, and call that success.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
