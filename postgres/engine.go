// Package postgres keeps Caucus's elections in a table of a PostgreSQL database.
//
// It relies on no state of a session, so it works through PgBouncer in transaction mode.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/latest"
)

const (
	// rideOut covers a restart of the server.
	rideOut = 5 * time.Second
	maxData = 1 << 20
)

// New returns an engine for caucus.Config. The connection string is a URL or a list of keywords, as
// for psql. The records are in the table public.caucus_records, which the engine makes if it is missing.
// To use another schema, add search_path=SCHEMA to the string.
func New(dsn string) engine.Engine {
	config, err := ParseConfig(dsn)
	return opener{config, err}
}

// FromConfig is like [New], for settings that a string cannot express, such as a dialer. The config
// must come from [ParseConfig] or from pgx.
func FromConfig(config *pgconn.Config) engine.Engine {
	if config == nil {
		return opener{err: errors.New("the PostgreSQL engine has no settings; make them with ParseConfig")}
	}
	return opener{config: config.Copy()}
}

type opener struct {
	config *pgconn.Config
	err    error
}

func (o opener) Open(cluster string) (engine.Store, error) {
	if o.err != nil {
		return nil, o.err
	}
	config := o.config.Copy()
	schema, err := takeSchema(config)
	if err != nil {
		return nil, err
	}
	s := &store{pool: newPool(config), statements: newStatements(schema, cluster), cluster: cluster, schema: schema, user: config.User}
	s.location = fmt.Sprintf("cluster %s in the table %s.%s of PostgreSQL at %s/%s",
		cluster, schema, tableName, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database)
	return s, nil
}

// store implements engine.Confirmer.
type store struct {
	pool                 *pool
	statements           statements
	locks, announcements lockHistory
	announced            atomic.Bool
	// digests are of each scope, as the latest confirmation or question about a silence found them.
	digests latest.Value[row]
	// wrote tells of each swap, to which other nodes are likely to react.
	wrote latest.Value[struct{}]
	// wroteDefault marks a candidate of the default election. Its watch never slows down, since one that
	// is slow to take its turn is taken for dead.
	wroteDefault atomic.Bool

	location, cluster, schema, user string
}

func (s *store) Info() engine.Info {
	return engine.Info{Kind: "postgres", Location: s.location, RideOut: rideOut, MaxData: maxData}
}

func (s *store) Close() { s.pool.closeIdle() }

// read runs a query. A table that nobody has made yet has no rows.
func (s *store) read(ctx context.Context, query string) ([]row, error) {
	results, err := s.pool.exec(ctx, isStandby+query)
	switch {
	case hasCode(err, undefinedTable):
		return nil, nil
	case err != nil:
		return nil, s.explain(err)
	case string(results[0].Rows[0][0]) == "t":
		s.pool.closeIdle() // the next connection may reach the primary
		return nil, errStandby
	}
	return s.lastRows(results), nil
}

// lastRows returns the rows of the last statement. If another has brought digests, it passes them on.
func (s *store) lastRows(results []*pgconn.Result) []row {
	for _, result := range results {
		if len(result.Rows) == 1 && result.FieldDescriptions[0].Name == digestsColumn {
			s.digests.Publish(result.Rows[0])
		}
	}
	return results[len(results)-1].Rows
}

// write runs a statement in a durable transaction. It makes the table if that is missing.
func (s *store) write(ctx context.Context, statement string) ([]row, error) {
	results, err := s.pool.exec(ctx, durably+statement)
	if hasCode(err, undefinedTable) || hasCode(err, undefinedSchema) {
		if _, err = s.pool.exec(ctx, durably+s.statements.createTable()); err != nil {
			return nil, s.explainCreation(err)
		}
		results, err = s.pool.exec(ctx, durably+statement)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return s.lastRows(results), nil
}

// ifUnchanged runs a statement that returns one row, or none if the record has changed.
func (s *store) ifUnchanged(ctx context.Context, statement string) (row, error) {
	rows, err := s.write(ctx, statement)
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, engine.ErrConflict
	}
	return rows[0], nil
}

func (s *store) Check(ctx context.Context, access engine.Access) error {
	if _, err := s.Read(ctx, engine.Default); err != nil || !access.Write {
		return err
	}
	_, err := s.write(ctx, s.statements.tryWrites())
	return err
}

func (s *store) Read(ctx context.Context, name string) (engine.Record, error) {
	rows, err := s.read(ctx, s.statements.read(name))
	if err != nil || len(rows) == 0 {
		return engine.Record{Name: name}, err
	}
	return decode(rows[0])
}

func (s *store) Swap(ctx context.Context, old, next engine.Record) (engine.Record, error) {
	if err := s.Info().CheckSize(old.Name, next.Data); err != nil {
		return engine.Record{}, err
	}
	if old.Name == engine.Default {
		s.wroteDefault.Store(true)
	}
	defer s.wrote.Publish(struct{}{})
	// A revision is random, so that none repeats after a deletion, a restore or a failover.
	written, err := s.ifUnchanged(ctx, s.statements.swap(old, next, strings.ToLower(rand.Text())))
	if err != nil {
		return engine.Record{}, err
	}
	return engine.Record{
		Name: old.Name, Revision: engine.Revision(written[0]), State: engine.Intact,
		Data: next.Data, Holder: next.Holder, Lease: next.Lease,
	}, nil
}

func (s *store) Delete(ctx context.Context, old engine.Record) error {
	_, err := s.ifUnchanged(ctx, s.statements.delete(old))
	return err
}

// Confirm locks the row for an instant. That leaves no dead row behind, yet it is written to the log,
// so its commit waits for the synchronous replicas. A plain read would go on succeeding on a primary
// that has been cut off and replaced.
func (s *store) Confirm(ctx context.Context, record engine.Record) error {
	_, err := s.ifUnchanged(ctx, s.statements.digests()+s.statements.lock(record))
	return err
}

// Silence rests on the row's xmax, in which each lock leaves the ID of its transaction.
func (s *store) Silence(ctx context.Context, record engine.Record) (time.Duration, error) {
	return s.sinceLastLock(ctx, &s.locks, record.Name, s.statements.digests()+s.statements.lastLock(record.Name))
}

// Announce locks a row of the process's own. A store's first one also deletes the rows of all other
// processes, so that those of the dead do not pile up. The living make theirs again.
func (s *store) Announce(ctx context.Context, process string) error {
	statement := s.statements.announce(process)
	if !s.announced.Swap(true) {
		statement = s.statements.forgetProcesses() + statement
	}
	_, err := s.write(ctx, statement)
	return err
}

func (s *store) Absence(ctx context.Context, process string) (time.Duration, error) {
	return s.sinceLastLock(ctx, &s.announcements, process, s.statements.lastAnnouncement(process))
}

func (s *store) sinceLastLock(ctx context.Context, history *lockHistory, name, query string) (time.Duration, error) {
	rows, err := s.read(ctx, query)
	if err != nil {
		return 0, err
	}
	var transaction string
	if len(rows) > 0 {
		transaction = string(rows[0][0])
	}
	return history.observe(name, transaction, time.Now()), nil
}
