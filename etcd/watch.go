package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/caucus/caucus/engine"
)

// An idle election sends a watch nothing, so a dead stream must be found in other ways. Two of them cost
// no request: a call that is late on the same connections, and a confirmation that finds a change which
// the watch has not brought. Asking etcd for the watch's progress covers the rest, and so can be rare.
const (
	progressInterval = 10 * time.Second
	progressRetry    = time.Second
	// answerTimeout is how long a watch may take to start, or to answer once it has been asked.
	answerTimeout = 5 * time.Second
	// catchUpTime is how long it may take to bring a change that a confirmation has found.
	catchUpTime = 500 * time.Millisecond
)

var (
	errSilentWatch = errors.New("etcd has gone silent")
	errWentBack    = errors.New("etcd's revision has fallen, as it does when etcd is restored")
	errWatchClosed = errors.New("the etcd client has closed the watch")
)

// watch is one call of Watch, which may go through several streams.
type watch struct {
	*store
	spans   []span
	see     func(engine.Update)
	silence *time.Timer  // ends the watch
	changes <-chan int64 // from confirmations; nil in a scope that they say nothing about
	// For each span, shown is the revision up to which it has been passed on, and from is what that was
	// when the present stream began. Some releases report progress out of order with the changes, so only
	// from says which changes are old.
	shown, from [2]int64
}

func (s *store) Watch(ctx context.Context, scope engine.Scope, see func(engine.Update)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w := &watch{store: s, spans: s.spans(scope), see: see, silence: time.AfterFunc(answerTimeout, func() { cancel(errSilentWatch) })}
	defer w.silence.Stop()
	if scope == engine.All {
		w.changes = s.lastChange.Subscribe(ctx)
	}
	records, revision, err := s.snapshot(ctx, w.spans)
	if err == nil {
		w.shown = [2]int64{revision, revision}
		see(engine.Update{Records: records, Snapshot: true})
	}
	for err == nil {
		err = w.followStream(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// followStream passes on the changes from a new stream. It returns nil once that may be dead.
func (w *watch) followStream(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The client shares a stream among watches with equal metadata, and the old one may be silent. With
	// WithRequireLeader, a member that has lost its quorum ends the watch.
	ctx = clientv3.WithRequireLeader(metadata.AppendToOutgoingContext(ctx, "caucus-watch", rand.Text()))
	reconnected := w.link.nextReconnection()
	w.from = w.shown
	w.silence.Reset(answerTimeout)
	channels, err := w.subscribe(ctx)
	if err != nil {
		return err
	}
	w.silence.Reset(progressInterval + answerTimeout)
	var (
		ask     = time.After(progressInterval)
		overdue <-chan time.Time
		awaited int64
	)
	for err == nil {
		var response clientv3.WatchResponse
		var open bool
		select {
		case response, open = <-channels[0]:
			err = w.take(0, response, open)
		case response, open = <-channels[1]:
			if err = w.take(1, response, open); w.shown[1] >= awaited {
				overdue = nil
			}
		case <-ask:
			_ = w.client.RequestProgress(ctx) // a failure shows as silence
			ask = time.After(progressRetry)
		case changed := <-w.changes:
			if overdue == nil && changed > w.shown[1] {
				awaited, overdue = changed, time.After(catchUpTime)
			}
		case <-overdue:
			return nil
		case <-reconnected:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		if open && len(response.Events) == 0 {
			ask = time.After(progressInterval)
		}
	}
	return err
}

// take passes on what is new in a response about one span.
func (w *watch) take(span int, response clientv3.WatchResponse, open bool) error {
	from, reached := w.from[span], response.Header.GetRevision()
	switch {
	case !open:
		return errWatchClosed
	case response.Err() != nil:
		return w.explain(w.spans[span].key, response.Err())
	case reached < from:
		// The client has resumed the watch from a revision that this etcd has yet to reach.
		return errWentBack
	case len(response.Events) > 0:
		reached = response.Events[len(response.Events)-1].Kv.ModRevision
	}
	w.shown[span] = max(w.shown[span], reached)
	w.silence.Reset(progressInterval + answerTimeout)
	return w.deliver(slices.DeleteFunc(response.Events, func(event *clientv3.Event) bool { return event.Kv.ModRevision <= from }), w.see)
}

// subscribe starts a watcher on each span, which lasts until the context ends.
//
// If the client is told to cancel a watcher that etcd has yet to acknowledge, it leaves both the watcher
// and its stream open, and may hand back a nil channel. So the cancellation waits for that answer.
func (w *watch) subscribe(ctx context.Context) ([2]clientv3.WatchChan, error) {
	started, from := make(chan [2]clientv3.WatchChan, 1), w.from
	go func() {
		watching, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		unanswered := time.AfterFunc(answerTimeout, stop)
		var channels [2]clientv3.WatchChan
		for i, span := range w.spans {
			// It starts one revision early, since etcd reports no progress to a watch that starts in the future.
			channels[i] = w.client.Watch(watching, span.key, append(slices.Clip(span.options), clientv3.WithRev(from[i]))...)
		}
		unanswered.Stop()
		started <- channels
		<-ctx.Done()
	}()
	select {
	case channels := <-started:
		return channels, nil
	case <-ctx.Done():
		return [2]clientv3.WatchChan{}, ctx.Err()
	}
}

func (s *store) snapshot(ctx context.Context, spans []span) (records []engine.Record, revision int64, err error) {
	var reads []clientv3.Op
	for _, span := range spans {
		reads = append(reads, clientv3.OpGet(span.key, span.options...))
	}
	response, err := s.commit(ctx, spans[len(spans)-1].key, nil, reads...)
	if err != nil {
		return nil, 0, err
	}
	for _, read := range response.Responses {
		for _, pair := range read.GetResponseRange().Kvs {
			record, err := s.decode(s.name(pair.Key), pair.ModRevision, pair.Value)
			if err != nil {
				return nil, 0, err
			}
			records = append(records, record)
		}
	}
	return records, response.Header.Revision, nil
}

func (s *store) deliver(events []*clientv3.Event, see func(engine.Update)) (err error) {
	records := make([]engine.Record, len(events))
	for i, event := range events {
		records[i].Name = s.name(event.Kv.Key)
		if event.Type == mvccpb.PUT {
			if records[i], err = s.decode(records[i].Name, event.Kv.ModRevision, event.Kv.Value); err != nil {
				return err
			}
		}
	}
	if len(records) > 0 {
		see(engine.Update{Records: records})
	}
	return nil
}
