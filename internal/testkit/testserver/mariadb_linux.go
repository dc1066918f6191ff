package testserver

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// isolatedAddress is the server's, and its clients'. MariaDB would exempt loopback from its limits.
const isolatedAddress = "192.0.2.1"

// StartMariaDB starts the server named by CAUCUS_TEST_MARIADB, or else the mariadbd on PATH, and
// returns its address. That exists only in a new network namespace, which needs root. So in the test's
// own process it runs the test again in that namespace, and returns "", on which the test must return.
func StartMariaDB(t *testing.T) (address string) {
	t.Helper()
	program := Program(t, "CAUCUS_TEST_MARIADB", "mariadbd")
	if os.Getenv("CAUCUS_TEST_ISOLATED") == "" {
		runIsolated(t)
		return ""
	}
	dir := t.TempDir()
	// The server counts a host's errors only if it can settle the host's name.
	hosts := filepath.Join(dir, "hosts")
	must(t, os.WriteFile(hosts, []byte("127.0.0.1 localhost\n"+isolatedAddress+" client.test\n"), 0o644))
	must(t, syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""))
	must(t, exec.Command("ip", "link", "set", "lo", "up").Run())
	must(t, exec.Command("ip", "address", "add", isolatedAddress+"/32", "dev", "lo").Run())

	address = net.JoinHostPort(isolatedAddress, "3306")
	startProcess(t, []string{
		program, "--no-defaults", "--user=root", "--datadir=" + t.TempDir(), "--socket=" + filepath.Join(dir, "socket"),
		"--bind-address=" + isolatedAddress, "--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria",
	}, nil).await(func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		_, err = conn.Read(make([]byte, 1))
		return errors.Join(err, conn.Close())
	})
	return address
}

func runIsolated(t *testing.T) {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "CAUCUS_TEST_ISOLATED=1"), dieWithParent()
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS // Go makes the mounts private
	switch output, err := cmd.CombinedOutput(); {
	case errors.Is(err, syscall.EPERM):
		Missing(t, "a network namespace needs root")
	case err != nil:
		t.Fatalf("in its own namespace: %v\n%s", err, output)
	}
}
