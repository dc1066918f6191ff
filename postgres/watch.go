package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caucus/caucus/engine"
)

// A watch polls when it is notified. Notifications can be lost without notice, so a node's regular calls
// also bring a digest of the records, which serves as a poll that costs no request.
const (
	// pollWhileListening is longer than the time between those calls.
	pollWhileListening = 6 * time.Second
	pollOtherwise      = 250 * time.Millisecond
	pollTimeout        = 4 * time.Second
	// Through a pooler, an idle watch waits pollPerRecord for each record, up to slowestPoll. That is half
	// the time between a process's renewals, which grows with their number in the same way.
	pollPerRecord = 125 * time.Millisecond
	slowestPoll   = 2500 * time.Millisecond
	// idleAfter lets every node see a change and answer it before any slows down again. So a move that
	// takes several writes waits for one slow poll, and not for one at each step.
	idleAfter = 2 * slowestPoll
	// listenerPing is how often a listener checks its connection. The digests cover the time between.
	listenerPing  = 10 * time.Second
	listenerRetry = 4 * time.Second
)

var (
	errSilent = errors.New("PostgreSQL has gone silent")
	errPooled = errors.New("the connection goes through a pooler")
)

func (s *store) Watch(ctx context.Context, scope engine.Scope, see func(engine.Update)) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := &listener{config: s.pool.config, cluster: s.cluster, changed: make(chan struct{}, 1)}
	p := &poller{store: s, scope: scope, known: map[string]engine.Revision{}}
	digests, wrote, late := s.digests.Subscribe(ctx), s.wrote.Subscribe(ctx), s.pool.late.Subscribe(ctx)
	var changedAt time.Time
	for first := true; ; first = false {
		records, err := p.poll(ctx)
		if err != nil {
			return err
		}
		if first {
			running.Go(func() { l.run(ctx) })
		}
		if first || len(records) > 0 {
			changedAt = time.Now()
			see(engine.Update{Records: records, Snapshot: first})
		}
		for due := false; !due; {
			interval, hints, ownWrites := pollOtherwise, (<-chan row)(nil), (<-chan struct{})(nil)
			switch {
			case l.listening.Load():
				interval, hints = pollWhileListening, digests
			case l.pooled.Load() && time.Since(changedAt) > idleAfter && !s.wroteDefault.Load():
				interval, hints, ownWrites = p.idleInterval(), digests, wrote
			}
			due = true
			select {
			case found := <-hints:
				due = string(found[scope]) != p.digest
			case <-ownWrites:
			case <-late:
				l.distrust() // its connection may be just as silent
			case <-time.After(interval):
			case <-l.changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// poller finds out which records have changed since its last poll.
type poller struct {
	store  *store
	scope  engine.Scope
	digest string
	known  map[string]engine.Revision
}

// idleInterval grows with the number of processes, each of which has a record.
func (p *poller) idleInterval() time.Duration {
	return min(max(time.Duration(len(p.known))*pollPerRecord, pollOtherwise), slowestPoll)
}

func (p *poller) poll(ctx context.Context) ([]engine.Record, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pollTimeout, errSilent)
	defer cancel()
	records, err := p.changes(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return records, err
}

func (p *poller) changes(ctx context.Context) ([]engine.Record, error) {
	rows, err := p.store.read(ctx, p.store.statements.revisions(p.scope, p.digest))
	if err != nil || len(rows) > 0 && string(rows[0][2]) == p.digest {
		return nil, err
	}
	var changed []string
	gone := maps.Clone(p.known)
	p.digest = ""
	for _, r := range rows {
		p.digest = string(r[2])
		name := string(r[0])
		if delete(gone, name); p.known[name] != engine.Revision(r[1]) {
			changed = append(changed, name)
		}
	}
	records, err := p.fetch(ctx, changed)
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		delete(p.known, name)
		records = append(records, engine.Record{Name: name})
	}
	return records, err
}

// fetch may find a record changed again or deleted. The next poll then has another digest.
func (p *poller) fetch(ctx context.Context, names []string) (records []engine.Record, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := p.store.read(ctx, p.store.statements.readEach(names))
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		record, err := decode(r)
		if err != nil {
			return nil, err
		}
		p.known[record.Name] = record.Revision
		records = append(records, record)
	}
	// What was fetched may be newer than the digest, which a creation and a deletion could restore.
	p.digest = ""
	return records, nil
}

// listener signals each notification about a cluster.
type listener struct {
	config    *pgconn.Config
	cluster   string
	changed   chan struct{}
	listening atomic.Bool
	pooled    atomic.Bool // so it will never listen
}

func (l *listener) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// distrust makes the watch poll often, until a ping is answered.
func (l *listener) distrust() {
	l.listening.Store(false)
	l.signal()
}

func (l *listener) run(ctx context.Context) {
	for !errors.Is(l.listen(ctx), errPooled) {
		select {
		case <-time.After(listenerRetry):
		case <-ctx.Done():
			return
		}
	}
	l.pooled.Store(true)
}

func (l *listener) listen(ctx context.Context) error {
	config := l.config.Copy()
	config.OnNotification = func(_ *pgconn.PgConn, notification *pgconn.Notification) {
		if notification.Payload == l.cluster {
			l.signal()
		}
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	exec := func(sql string) ([]*pgconn.Result, error) {
		ctx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		return conn.Exec(ctx, sql).ReadAll()
	}
	// A pooler makes up the process ID that it gives its client. A LISTEN through it would stay behind in
	// a session that others use, and send the notifications to them.
	results, err := exec(`SELECT pg_backend_pid()`)
	if err != nil {
		return err
	}
	if string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(conn.PID()), 10) {
		return errPooled
	}
	defer l.distrust()
	for {
		// Listening again changes nothing, and so serves as the ping.
		late := time.AfterFunc(patience, l.distrust)
		_, err := exec(`LISTEN ` + channel)
		if late.Stop(); err != nil {
			return err
		}
		if !l.listening.Swap(true) {
			l.signal() // for what has changed since the last poll
		}
		quiet, cancel := context.WithTimeout(ctx, listenerPing)
		for conn.WaitForNotification(quiet) == nil {
			continue
		}
		cancel()
	}
}
