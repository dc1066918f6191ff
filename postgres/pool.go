package postgres

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caucus/caucus/internal/latest"
)

const (
	// A node runs this many statements at once, so that a fleet leaves connections for others.
	promptCalls = 3
	// A statement that has had no answer for this long stops counting among those, since its connection
	// may be silent.
	patience = time.Second
	// allCalls limits the prompt and the late statements together.
	allCalls = 10

	connectTimeout = 4 * time.Second
	closeTimeout   = 100 * time.Millisecond

	// unreplicated marks a connection, which is then closed.
	unreplicated = "unreplicated"
)

// pool lends connections. pgxpool would make a new statement wait for a silent connection's slot, and
// then hand it another connection that is just as silent.
type pool struct {
	config      *pgconn.Config
	prompt, all chan struct{} // semaphores
	// late tells of each statement that has gone unanswered for too long.
	late latest.Value[struct{}]

	mu   sync.Mutex
	idle []*pgconn.PgConn
}

func newPool(config *pgconn.Config) *pool {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "caucus")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.OnNotification = nil
	// If a commit's wait for the synchronous replicas is cancelled, the server warns, and reports success.
	config.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[unreplicated] = true
		}
	}
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return &pool{config: config, prompt: make(chan struct{}, promptCalls), all: make(chan struct{}, allCalls)}
}

func acquire(ctx context.Context, semaphore chan struct{}) (release func(), err error) {
	select {
	case semaphore <- struct{}{}:
		return sync.OnceFunc(func() { <-semaphore }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// exec runs statements as one transaction, and returns the result of each.
func (p *pool) exec(ctx context.Context, sql string) ([]*pgconn.Result, error) {
	releasePrompt, err := acquire(ctx, p.prompt)
	if err != nil {
		return nil, err
	}
	defer releasePrompt()
	releaseAll, err := acquire(ctx, p.all)
	if err != nil {
		return nil, err
	}
	defer releaseAll()
	// Whatever has silenced or broken one connection has probably done so to the idle ones too.
	defer time.AfterFunc(patience, func() {
		p.closeIdle()
		releasePrompt()
		p.late.Publish(struct{}{})
	}).Stop()

	conn, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	results, err := conn.Exec(ctx, sql).ReadAll()
	if conn.CustomData()[unreplicated] != nil {
		err = errors.New("the commit has not reached the synchronous replicas")
	}
	if err != nil && !hasCode(err, undefinedTable) {
		hangUp(conn)
		p.closeIdle()
		return nil, cmp.Or(ctx.Err(), err)
	}
	p.put(conn)
	return results, err
}

func (p *pool) take(ctx context.Context) (*pgconn.PgConn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		conn := p.idle[last]
		p.idle = p.idle[:last]
		return conn, nil
	}
	p.mu.Unlock()
	return pgconn.ConnectConfig(ctx, p.config)
}

func (p *pool) put(conn *pgconn.PgConn) {
	p.mu.Lock()
	wanted := len(p.idle) < promptCalls
	if wanted {
		p.idle = append(p.idle, conn)
	}
	p.mu.Unlock()
	if !wanted {
		hangUp(conn)
	}
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, conn := range idle {
		hangUp(conn)
	}
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whether or not the server hears the goodbye
}
