package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

// program finds a program that the test cannot do without.
func (c *cluster) program(name string) string {
	c.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		testserver.Missing(c, name+" is not on PATH")
	}
	return path
}

func (c *cluster) needNamespaces() {
	c.Helper()
	if output, err := exec.CommandContext(c.Context(), c.program("unshare"), "--net", "--pid", "--fork", "--mount-proc", "true").CombinedOutput(); err != nil {
		testserver.Missing(c, fmt.Sprintf("cannot make namespaces, which takes root: %s", output))
	}
}

// tool runs a program to its end, and expects it to succeed.
func (c *cluster) tool(args ...string) string {
	c.Helper()
	cmd := exec.CommandContext(c.Context(), c.program(args[0]), args[1:]...)
	cmd.Dir = c.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%v: %v: %s", args, err, output)
	}
	return string(output)
}

// cgroup makes a CPU cgroup with a limit in cores, or none for 0, and returns what starts a program in it.
func (c *cluster) cgroup(cores float64) (through []string) {
	c.Helper()
	const period = 100_000
	root, file, limit := "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", strconv.Itoa(int(cores*period))
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		root, file = "/sys/fs/cgroup", "cpu.max"
	}
	dir, err := os.MkdirTemp(root, "caucus-test")
	if err == nil {
		c.Cleanup(func() {
			c.killAll()
			c.eventually("the cgroup to empty", func() bool { return syscall.Rmdir(dir) == nil })
		})
		if _, err = os.Stat(filepath.Join(dir, file)); err == nil && cores > 0 {
			err = os.WriteFile(filepath.Join(dir, file), []byte(limit), 0)
		}
	}
	if err != nil {
		testserver.Missing(c, "cannot make a CPU cgroup, which takes root: "+err.Error())
	}
	return []string{"sh", "-c", `echo $$ > "$0"/cgroup.procs && exec "$@"`, dir}
}

// withoutPriority starts a program that may not raise its priority, as in most containers.
func (c *cluster) withoutPriority() []string {
	return []string{c.program("setpriv"), "--bounding-set", "-sys_nice", "--inh-caps", "-sys_nice"}
}

// onProcessors starts a program that may use only so many processors.
func (c *cluster) onProcessors(count int) []string {
	var allowed unix.CPUSet
	c.must(unix.SchedGetaffinity(0, &allowed))
	var ids []string
	for id := 0; len(ids) < min(count, allowed.Count()); id++ {
		if allowed.IsSet(id) {
			ids = append(ids, strconv.Itoa(id))
		}
	}
	return []string{c.program("taskset"), "--cpu-list", strings.Join(ids, ",")}
}

// netns makes a network namespace that lasts for the test, and returns its holder and what enters it.
func (c *cluster) netns(name string) (pid string, through []string) {
	c.Helper()
	cmd := exec.CommandContext(c.Context(), c.program("sleep"), "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	pid = strconv.Itoa(c.launch("netns-"+name, cmd).cmd.Process.Pid)
	return pid, []string{"nsenter", "--net", "--target", pid}
}

func childrenOf(pid int) (found []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(data)) {
			child, _ := strconv.Atoi(field)
			found = append(found, child)
		}
	}
	return found
}
