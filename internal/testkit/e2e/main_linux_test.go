package e2e

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/caucus/caucus/internal/cli"
	"github.com/caucus/caucus/internal/inject"
)

// foundAtOnce is the variable that spares a node the seconds of listening for an earlier cluster.
const foundAtOnce = "TEST_FOUND_AT_ONCE"

// TestMain lets the test binary serve, by the name it is called, as caucus and as the job too.
// So nothing is built twice, and -race covers every process.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "caucus":
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: dialTestDNS}
		os.Exit(cli.MainWith(inject.With(context.Background(), inject.Parts{Isolated: os.Getenv(foundAtOnce) != ""})))
	case "job":
		if len(os.Args) == 1 { // as the recipes start it, each host in a directory of its own
			os.Args = append(os.Args, idle)
			if err := os.Chdir(os.Getenv("TEST_JOB_DIR")); err != nil {
				panic(err)
			}
		}
		fmt.Fprintln(os.Stderr, "job:", job(os.Args[1]))
		os.Exit(99)
	case "helper":
		if err := helpers[os.Args[1]](os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, "helper:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	// The tests mostly wait. But their nodes run ahead of everything else, so many more would fill two
	// cores and starve the rest. The command line can still override this.
	_ = flag.Set("test.parallel", "8")
	// A shell starts a background job with SIGINT ignored. That would pass on to the nodes, while a handler does not.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	m.Run()
}

// dialTestDNS sends every query to the test's own server, if it has one, and none elsewhere.
func dialTestDNS(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "udp", os.Getenv("TEST_DNS"))
}

// job records its term, then becomes the script. It first takes a lock that all of its descendants
// inherit, so it finds out if any process of an earlier term is still alive.
func job(script string) error {
	lock, err := syscall.Open("job.lock", syscall.O_CREAT|syscall.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	alone := syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB) == nil
	log, err := os.OpenFile("terms", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(log, os.Getenv("CAUCUS_NODE"), os.Getenv("CAUCUS_TOKEN"), os.Getpid(), os.Getppid(), strconv.FormatBool(alone))
	if err != nil {
		return err
	}
	return syscall.Exec("/bin/sh", []string{"sh", "-c", script}, os.Environ())
}
