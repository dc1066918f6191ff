package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

const (
	refusedByFence       = "CF001"
	serializationFailure = "40001"
	insideTransaction    = "2D000"
)

// session is a connection of a role that is no superuser.
type session struct {
	*testing.T
	conn *pgconn.PgConn
}

func openSession(t *testing.T, server *testserver.Postgres, isolation string) session {
	conn, err := pgconn.Connect(t.Context(), "postgres://job:job@"+server.Address+"/postgres?sslmode=disable")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Conn().Close() })
	s := session{t, conn}
	s.expect("", "SET default_transaction_isolation = '%s'", isolation)
	return s
}

// expect runs statements, which must fail with the SQLSTATE, or succeed if that is empty.
func (s session) expect(state, format string, args ...any) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	sql := fmt.Sprintf(format, args...)
	err := s.conn.Exec(ctx, sql).Close()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == state || err == nil && state == "" {
		return
	}
	s.Fatalf("%s: got %v, want SQLSTATE %q", sql, err, state)
}

func TestRecipeFence(t *testing.T) {
	r := newRecipes(t)
	server := testserver.StartPostgres(t)
	server.Query(t, r.file("deploy/postgres/fence.sql")+
		"CREATE TABLE ledger (node text, token bigint); CREATE ROLE job LOGIN PASSWORD 'job'; GRANT ALL ON fence, ledger TO job")

	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) { testFence(t, server, isolation) })
	}

	r.program("psql")
	host, port, _ := strings.Cut(server.Address, ":")
	r.export("PGUSER=job PGPASSWORD=job PGDATABASE=postgres PGHOST=" + host + " PGPORT=" + port)
	script := r.block("Fenced writes to PostgreSQL", 0)
	awaitWrite := func(by term) {
		query := fmt.Sprintf("SELECT count(*) FROM ledger WHERE token = %d", by.token)
		r.eventually("a write", func() bool { return server.Query(t, query) != "0" })
	}
	first := r.startAll(script)
	awaitWrite(first)
	// This copy of the job is out of the guard's reach, like one on a host that was paused.
	r.host("stray", fmt.Sprintf("CAUCUS_NODE=stray CAUCUS_TOKEN=%d\n%s", first.token, script))
	r.eventually("the copy to write", func() bool { return server.Query(t, "SELECT count(*) FROM ledger WHERE node = 'stray'") != "0" })
	r.nodes[first.node].kill()
	awaitWrite(r.termAfter(first))
	r.nodes["stray"].expectExit(1)
	if log := r.read("stray.log"); !strings.Contains(log, "does not hold the fence billing") && !strings.Contains(log, "administrator command") {
		t.Errorf("the copy was neither refused nor cut short: %s", log)
	}
}

func testFence(t *testing.T, server *testserver.Postgres, isolation string) {
	const (
		take  = "CALL take_fence('%s', %d)"
		write = "BEGIN; SELECT check_fence('%[1]s', %[2]d); INSERT INTO ledger VALUES ('%[1]s', %[2]d)"
	)
	open := func() session { return openSession(t, server, isolation) }
	fence, other := isolation, isolation+"/other"
	open().expect(refusedByFence, write, fence, 1)
	open().expect(insideTransaction, "BEGIN; "+take, fence, 1)
	open().expect("", take, fence, 1)
	open().expect("", take, other, 1)

	// A term's transactions overlap, and all commit.
	one, two := open(), open()
	one.expect("", write, fence, 1)
	two.expect("", write, fence, 1)
	one.expect("", "COMMIT")
	two.expect("", "COMMIT")

	// The term is paused with one transaction idle, one in COPY, and one that has only its snapshot.
	one.expect("", write, fence, 1)
	two.expect("", write, fence, 1)
	rows, feed := io.Pipe()
	copied := make(chan error, 1)
	go func() {
		_, err := two.conn.CopyFrom(t.Context(), rows, "COPY ledger FROM STDIN")
		copied <- err
	}()
	fmt.Fprintf(feed, "%s\t1\n", fence)
	early, bystander, successor := open(), open(), open()
	early.expect("", "BEGIN; SELECT 1")
	bystander.expect("", write, other, 1)

	successor.expect("", take, fence, 2)
	_ = feed.Close()
	if <-copied == nil || one.conn.Exec(t.Context(), "COMMIT").Close() == nil {
		t.Error("a transaction of the earlier term went on")
	}
	refusal := serializationFailure
	if isolation == "read committed" {
		refusal = refusedByFence
	}
	early.expect(refusal, "SELECT check_fence('%s', 1)", fence)
	bystander.expect("", "COMMIT")

	// The earlier term can neither write, nor take the fence back, nor end its successor's transaction.
	successor.expect("", write, fence, 2)
	open().expect(refusedByFence, write, fence, 1)
	open().expect(refusedByFence, take, fence, 1)
	open().expect("", take, fence, 2)
	successor.expect("", "COMMIT")
	if tokens := server.Query(t, "SELECT token FROM ledger WHERE node = '"+fence+"' ORDER BY 1"); tokens != "1\n1\n2" {
		t.Errorf("the ledger has the tokens %q", tokens)
	}
}
