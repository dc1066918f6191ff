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

const (
	// A watch asks for a sign of life this often, since an idle election sends it none.
	progressInterval = 2 * time.Second
	// watchTimeout allows for two of those to go unanswered.
	watchTimeout = 5 * time.Second
)

var (
	errSilentWatch = errors.New("etcd has gone silent")
	errWentBack    = errors.New("etcd's revision has fallen, as it does when etcd is restored")
	errWatchClosed = errors.New("the etcd client has closed the watch")
)

func (s *store) Watch(ctx context.Context, scope engine.Scope, see func(engine.Update)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(watchTimeout, func() { cancel(errSilentWatch) })
	defer silence.Stop()
	err := s.watch(ctx, s.spans(scope), see, func() { silence.Reset(watchTimeout) })
	return cmp.Or(context.Cause(ctx), err)
}

func (s *store) watch(ctx context.Context, spans []span, see func(engine.Update), heard func()) error {
	records, revision, err := s.snapshot(ctx, spans)
	if err != nil {
		return err
	}
	see(engine.Update{Records: records, Snapshot: true})
	heard()

	// The client shares a stream among watches with equal metadata, and the old one may be silent. With
	// WithRequireLeader, a member that has lost its quorum ends the watch.
	ctx = clientv3.WithRequireLeader(metadata.AppendToOutgoingContext(ctx, "caucus-watch", rand.Text()))
	var channels [2]clientv3.WatchChan
	for i, span := range spans {
		// It starts one revision early, since etcd reports no progress to a watch that starts in the future.
		channels[i] = s.client.Watch(ctx, span.key, append(span.options, clientv3.WithRev(revision))...)
	}
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		var response clientv3.WatchResponse
		var open bool
		select {
		case response, open = <-channels[0]:
		case response, open = <-channels[1]:
		case <-ticker.C:
			_ = s.client.RequestProgress(ctx) // a failure shows as silence
			continue
		}
		switch {
		case !open:
			return errWatchClosed
		case response.Err() != nil:
			return s.explain(spans[len(spans)-1].key, response.Err())
		case response.Header.GetRevision() < revision:
			// The client has resumed the watch from a revision that this etcd has yet to reach.
			return errWentBack
		}
		heard()
		news := slices.DeleteFunc(response.Events, func(event *clientv3.Event) bool { return event.Kv.ModRevision <= revision })
		if err := s.deliver(news, see); err != nil {
			return err
		}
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
