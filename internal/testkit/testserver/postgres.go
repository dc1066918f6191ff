package testserver

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresPassword is the password of the superuser, postgres.
const PostgresPassword = "open-sesame"

// Postgres is a running PostgreSQL server. It never waits for the disk.
type Postgres struct {
	*Process
	Address string // host:port

	programs, data string
}

// PostgresDSN returns the URL at which the superuser reaches a server, a pooler or a proxy.
func PostgresDSN(address string) string {
	return fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", PostgresPassword, address)
}

// StartPostgres starts the server named by CAUCUS_TEST_POSTGRES, or else the postgres on PATH, and
// waits until it serves. initdb must be in the same folder. Root runs it as nobody.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	program, err := filepath.EvalSymlinks(Program(t, "CAUCUS_TEST_POSTGRES", "postgres"))
	must(t, err)
	dir := sharedDir(t)
	p := &Postgres{programs: filepath.Dir(program), data: filepath.Join(dir, "data")}
	password := filepath.Join(dir, "password")
	must(t, os.WriteFile(password, []byte(PostgresPassword), 0o644))
	p.tool(t, "initdb", "--pgdata", p.data, "--username", "postgres", "--pwfile", password,
		"--auth", "md5", "--encoding", "UTF8", "--no-locale", "--no-sync", "--wal-segsize", "1")
	return p.serve(t)
}

// StartStandby starts an asynchronous replica, which follows the server at the given address. That
// is the server's own, or a proxy's.
func (p *Postgres) StartStandby(t testing.TB, address string) *Postgres {
	t.Helper()
	standby := &Postgres{programs: p.programs, data: filepath.Join(sharedDir(t), "data")}
	p.tool(t, "pg_basebackup", "--dbname", PostgresDSN(address), "--pgdata", standby.data,
		"--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest")
	return standby.serve(t)
}

// sharedDir is a temporary folder that nobody can use too, unlike that of the test.
func sharedDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "caucus-server") //nolint:usetesting // see above
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o777))
	return dir
}

func (p *Postgres) tool(t testing.TB, name string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startWithin)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(p.programs, name), args...)
	cmd.Env = []string{}
	dropRoot(cmd)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func (p *Postgres) serve(t testing.TB) *Postgres {
	t.Helper()
	p.Address = FreeAddress(t)
	host, port, err := net.SplitHostPort(p.Address)
	must(t, err)
	p.Process = (&Process{t: t, unprivileged: true, argv: []string{
		filepath.Join(p.programs, "postgres"), "-D", p.data, "-h", host, "-p", port, "-k", "",
		"-c", "fsync=off", "-c", "shared_buffers=16MB", "-c", "max_connections=500", "-c", "dynamic_shared_memory_type=mmap",
	}}).launch()
	t.Cleanup(p.Stop)
	p.Await()
	return p
}

// Stop ends the server and its sessions at once, so that it next starts as after a crash. Killing it
// would leave its sessions running.
func (p *Postgres) Stop() {
	if p.cmd.Process.Signal(syscall.SIGQUIT) == nil {
		<-p.exited
	}
}

// Await waits until the server answers.
func (p *Postgres) Await() {
	p.t.Helper()
	p.awaitPostgres(p.Address)
}

// DSN returns the superuser's connection string.
func (p *Postgres) DSN() string { return PostgresDSN(p.Address) }

// Query runs statements as the superuser, and returns the last one's rows as psql -At would.
func (p *Postgres) Query(t testing.TB, sql string) string {
	t.Helper()
	rows, err := query(t.Context(), p.DSN(), sql)
	must(t, err)
	return rows
}

// Transactions counts those in the database of DSN. It asks from another, so that it does not count
// itself. A session that is idle may report its latest ones up to 10 s late.
func (p *Postgres) Transactions(t testing.TB) float64 {
	t.Helper()
	text, err := query(t.Context(), p.DSN()+"&dbname=template1", "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = 'postgres'")
	must(t, err)
	count, err := strconv.ParseFloat(text, 64)
	must(t, err)
	return count
}

func (p *Process) awaitPostgres(address string) {
	p.t.Helper()
	p.await(func() error {
		_, err := query(p.t.Context(), PostgresDSN(address), "SELECT 1")
		return err
	})
}

func query(ctx context.Context, dsn, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, dsn)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}

// PgBouncer is a running pooler in transaction mode.
type PgBouncer struct {
	*Process
	Address string // host:port
}

// DSN returns the superuser's connection string.
func (b *PgBouncer) DSN() string { return PostgresDSN(b.Address) }

// StartPgBouncer starts the pooler named by CAUCUS_TEST_PGBOUNCER, or else the one on PATH. It hands
// each transaction the next of three sessions, so that a client which relies on its session fails.
func StartPgBouncer(t testing.TB, server *Postgres) *PgBouncer {
	t.Helper()
	program := Program(t, "CAUCUS_TEST_PGBOUNCER", "pgbouncer")
	b, dir := &PgBouncer{Address: FreeAddress(t)}, sharedDir(t)
	host, port, _ := strings.Cut(b.Address, ":")
	_, serverPort, _ := strings.Cut(server.Address, ":")
	users, settings := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	must(t, os.WriteFile(users, fmt.Appendf(nil, "\"postgres\" %q\n", PostgresPassword), 0o644))
	must(t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
postgres = host=%s port=%s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = md5
auth_file = %[4]s
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_login_retry = 1
max_client_conn = 500
`, host, serverPort, port, users), 0o644))
	argv := []string{program, settings}
	if os.Geteuid() == 0 {
		// It is copied because nobody may be unable to reach the folder that it is in.
		image, err := os.ReadFile(program)
		must(t, err)
		argv[0] = filepath.Join(dir, "pgbouncer")
		// A fork while the copy is open would keep it open, and it could then not be run.
		syscall.ForkLock.RLock()
		err = os.WriteFile(argv[0], image, 0o755)
		syscall.ForkLock.RUnlock()
		must(t, err)
	}
	b.Process = (&Process{t: t, argv: argv, unprivileged: true}).launch()
	b.awaitPostgres(b.Address)
	return b
}
