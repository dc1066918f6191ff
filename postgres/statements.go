package postgres

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus/engine"
)

const (
	tableName = "caucus_records"
	// channel carries the name of a cluster whose records have changed.
	channel = "caucus"
	// digestsColumn marks the result of statements.digests among others.
	digestsColumn = "digests"

	// serverStart differs after each restart, restore and failover. Any of these may have lost the
	// latest writes, so a row that was written before the server started is suspect. It is part of the
	// revision too, so that no wait which began before such an event can end in a swap after it.
	serverStart = `(extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint`
	revision    = `revision || '@' || ` + serverStart
	columns     = `name, ` + revision + `, server_start = ` + serverStart + `, holder, lease_ns, encode(data, 'hex')`

	isStandby = `SELECT pg_is_in_recovery(); `
	// durably overrides the settings of the session, for this transaction alone.
	durably = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; `
)

// row is the text of each column.
type row = [][]byte

// statements makes the SQL for one cluster.
//
// Values are written into the text, and each transaction goes to the server as one message, which the
// server reads in full before it starts. With parameters it would take several, and a client that was
// cut off between two of them would keep its row locked, and so block every successor.
type statements struct {
	table, cluster string
	// processes stands in the column of the cluster for rows that serve only to be locked, as a sign of life.
	processes string
}

func newStatements(schema, cluster string) statements {
	return statements{table: `"` + schema + `".` + tableName, cluster: text(cluster), processes: text(cluster + " processes")}
}

// binary and text quote in hexadecimal, which means the same whatever the settings of the session.
func binary(value []byte) string { return fmt.Sprintf(`decode('%x', 'hex')`, value) }

func text(value string) string { return `convert_from(` + binary([]byte(value)) + `, 'UTF8')` }

func (s statements) createTable() string {
	// Without the lock, IF NOT EXISTS fails for all but one of those who try at once.
	return `SELECT pg_advisory_xact_lock(hashtext('` + tableName + `'));
		CREATE TABLE IF NOT EXISTS ` + s.table + ` (
			cluster      text   NOT NULL,
			name         text   NOT NULL,
			revision     text   NOT NULL,
			server_start bigint NOT NULL,
			holder       text   NOT NULL,
			lease_ns     bigint NOT NULL,
			data         bytea  NOT NULL,
			PRIMARY KEY (cluster, name))`
}

// tryWrites needs the rights of every write, and changes no row.
func (s statements) tryWrites() string {
	return fmt.Sprintf(`INSERT INTO %s SELECT * FROM %[1]s WHERE false;
		UPDATE %[1]s SET data = data WHERE false; DELETE FROM %[1]s WHERE false`, s.table)
}

func (s statements) named(name string) string {
	return `cluster = ` + s.cluster + ` AND name = ` + text(name)
}

func (s statements) unchanged(old engine.Record) string {
	return s.named(old.Name) + ` AND ` + revision + ` = ` + text(string(old.Revision))
}

func (s statements) within(scope engine.Scope) string {
	if scope == engine.All {
		return `cluster = ` + s.cluster
	}
	return s.named(engine.Default)
}

func (s statements) notify() string { return `pg_notify('` + channel + `', cluster)` }

func (s statements) read(name string) string {
	return `SELECT ` + columns + ` FROM ` + s.table + ` WHERE ` + s.named(name)
}

// swap returns the new revision in its first column.
func (s statements) swap(old, next engine.Record, id string) string {
	const fields = `revision, server_start, holder, lease_ns, data`
	values := fmt.Sprintf(`%s, %s, %s, %d, %s`, text(id), serverStart, text(next.Holder), next.Lease, binary(next.Data))
	returning := ` RETURNING ` + revision + `, ` + s.notify()
	if old.Revision == "" {
		return fmt.Sprintf(`INSERT INTO %s (cluster, name, %s) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING`,
			s.table, fields, s.cluster, text(old.Name), values) + returning
	}
	return fmt.Sprintf(`UPDATE %s SET (%s) = (%s) WHERE %s`, s.table, fields, values, s.unchanged(old)) + returning
}

func (s statements) delete(old engine.Record) string {
	return `DELETE FROM ` + s.table + ` WHERE ` + s.unchanged(old) + ` RETURNING ` + s.notify()
}

func (s statements) lock(record engine.Record) string {
	return `SELECT 1 FROM ` + s.table + ` WHERE ` + s.unchanged(record) + ` FOR NO KEY UPDATE`
}

func (s statements) lastLock(name string) string {
	return `SELECT xmax FROM ` + s.table + ` WHERE ` + s.named(name)
}

// announce locks a process's row, which it makes if need be.
func (s statements) announce(process string) string {
	return fmt.Sprintf(`INSERT INTO %s VALUES (%s, %s, '', 0, '', 0, '') ON CONFLICT DO NOTHING;
		SELECT 1 FROM %[1]s WHERE cluster = %[2]s AND name = %[3]s FOR NO KEY UPDATE`, s.table, s.processes, text(process))
}

func (s statements) lastAnnouncement(process string) string {
	return `SELECT xmax FROM ` + s.table + ` WHERE cluster = ` + s.processes + ` AND name = ` + text(process)
}

func (s statements) forgetProcesses() string {
	return fmt.Sprintf(`DELETE FROM %s WHERE ctid IN (SELECT ctid FROM %[1]s WHERE cluster = %s FOR UPDATE SKIP LOCKED); `, s.table, s.processes)
}

// digests returns one row, with the digest of each scope in the order of the scopes.
func (s statements) digests() string {
	return fmt.Sprintf(`SELECT (%s) AS %s, (%s); `, s.digest(engine.DefaultOnly), digestsColumn, s.digest(engine.All))
}

// digest changes with any record in the scope.
func (s statements) digest(scope engine.Scope) string {
	return fmt.Sprintf(`SELECT coalesce(sum(hashtextextended(name || %s, 0)), 0)::text FROM %s WHERE %s`, revision, s.table, s.within(scope))
}

// revisions lists each name and its revision, unless their digest is the given one. The digest is in
// the third column, so an idle poll returns a single row with nothing else in it.
func (s statements) revisions(scope engine.Scope, digest string) string {
	return fmt.Sprintf(`WITH r AS (SELECT name, %s AS revision FROM %s WHERE %s),
		d (digest) AS (%s)
		SELECT name, revision, digest FROM d LEFT JOIN r ON digest <> %s`, revision, s.table, s.within(scope), s.digest(scope), text(digest))
}

func (s statements) readEach(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = text(name)
	}
	return fmt.Sprintf(`SELECT %s FROM %s WHERE cluster = %s AND name IN (%s)`, columns, s.table, s.cluster, strings.Join(quoted, ", "))
}

// decode reads a row of columns.
func decode(r row) (record engine.Record, err error) {
	record = engine.Record{Name: string(r[0]), Revision: engine.Revision(r[1]), State: engine.Suspect, Holder: string(r[3])}
	if string(r[2]) == "t" {
		record.State = engine.Intact
	}
	lease, err := strconv.ParseInt(string(r[4]), 10, 64)
	if err == nil {
		record.Lease = time.Duration(lease)
		record.Data, err = hex.AppendDecode(nil, r[5])
	}
	if err != nil {
		return engine.Record{}, fmt.Errorf("the table %s was not made by Caucus: %w", tableName, err)
	}
	return record, nil
}
