package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

// unit returns the unit for one host, changed only in its user, its name and its paths.
func (r *recipes) unit(host string) string {
	return strings.NewReplacer("User=job\n", "", "/usr/local/bin", r.path("bin"), "%l", host, "job-caucus", "job-"+host).
		Replace(r.file("deploy/systemd/job.service"))
}

// startSystemd runs a service manager that knows only the units job-a, job-b and job-c. It has its own
// cgroup and its own /run, so it neither needs nor touches the machine's.
func (r *recipes) startSystemd(settings ...string) {
	r.needNamespaces()
	r.program("systemctl")
	manager := r.program("/lib/systemd/systemd")
	cgroup := r.unifiedCgroup()
	r.must(os.Mkdir(r.path("units"), 0o700))
	r.must(os.Mkdir(r.path("run"), 0o700))
	for _, target := range []string{"default", "basic"} {
		r.write("units/"+target+".target", "[Unit]")
	}
	for _, host := range r.names() {
		r.write("units/job-"+host+".service", r.unit(host), "[Service]", "StandardOutput=append:"+r.path("systemd.log"))
	}
	r.write("env", append(settings, r.block("Recipes", 0))...)
	r.env = append(r.env, "HOME="+r.dir, "XDG_RUNTIME_DIR="+r.path("run"), "SYSTEMD_UNIT_PATH="+r.path("units"),
		"SYSTEMD_GENERATOR_PATH="+r.path("none"), "SYSTEMD_ENVIRONMENT_GENERATOR_PATH="+r.path("none"))
	r.daemon("systemd", "sh", "-ec", `echo $$ > "$0"/cgroup.procs; exec unshare --mount --cgroup sh -ec "$1"`, cgroup,
		"mount -t tmpfs none /run; mkdir -p /run/systemd/system; mount -t tmpfs none /sys/fs; mkdir /sys/fs/cgroup; "+
			"mount -t cgroup2 none /sys/fs/cgroup; exec "+manager+" --user --log-target=console")
	r.eventually("systemd to answer", func() bool {
		return r.shell(r.Context(), "operator", "systemctl --user show --property Version").Run() == nil
	})
}

// unifiedCgroup makes a version 2 cgroup, whose processes are killed when the test ends.
func (r *recipes) unifiedCgroup() string {
	root := "/sys/fs/cgroup/unified"
	if _, err := os.Stat(root); err != nil {
		root = filepath.Dir(root)
	}
	dir, err := os.MkdirTemp(root, "caucus-test")
	if err != nil {
		testserver.Missing(r, "cannot make a cgroup, which takes root: "+err.Error())
	}
	if _, err := os.Stat(dir + "/cgroup.kill"); err != nil {
		r.must(syscall.Rmdir(dir))
		testserver.Missing(r, "cgroup.kill takes version 2 cgroups and Linux 5.14")
	}
	r.Cleanup(func() {
		r.must(os.WriteFile(dir+"/cgroup.kill", []byte("1"), 0))
		r.eventually("the cgroup to empty", func() bool {
			_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
				_ = syscall.Rmdir(path) // only an empty leaf goes, and the next round takes its parent
				return nil
			})
			_, err := os.Stat(dir)
			return err != nil
		})
	})
	return dir
}

func (r *recipes) property(host, name string) int {
	value, err := strconv.Atoi(strings.TrimSpace(r.do("systemctl --user show --value --property " + name + " job-" + host)))
	r.must(err)
	return value
}

func TestRecipeSystemdUnitIsValid(t *testing.T) {
	r := newRecipes(t)
	r.write("job.service", strings.ReplaceAll(r.file("deploy/systemd/job.service"), "/usr/local/bin", r.path("bin")))
	// It exits 0 after most complaints.
	if output := r.tool("systemd-analyze", "verify", r.path("job.service")); strings.Contains(output, "job.service") {
		t.Error(output)
	}
}

func TestRecipeSystemdLetsTheGuardFinish(t *testing.T) {
	r := newRecipes(t)
	// The lease outlasts the test's patience, so a successor starts only if the guard has proved the crash.
	r.startSystemd("CAUCUS_LEASE=10m", fmt.Sprintf(`CAUCUS_ON_LOSS='sleep 0.3 && echo loss $CAUCUS_TOKEN >> %s'`, r.path("hooks")))
	r.do("systemctl --user start job-a job-b job-c")
	first := r.settled()

	r.must(syscall.Kill(r.property(first.node, "MainPID"), syscall.SIGKILL))
	second := r.termAfter(first)
	r.eventually("systemd to restart the node", func() bool { return r.property(first.node, "NRestarts") == 1 })
	r.settled()

	r.do("systemctl --user stop job-" + second.node)
	r.termAfter(second)
	if hooks, want := r.read("hooks"), fmt.Sprintf("loss %d\nloss %d\n", first.token, second.token); hooks != want {
		t.Errorf("the hooks ran as %q, want %q", hooks, want)
	}
	if result := r.do("systemctl --user show --value --property Result job-" + second.node); result != "success\n" {
		t.Errorf("the stop's result is %q", result)
	}
}

func TestRecipeSystemdNeverGivesUp(t *testing.T) {
	r := newRecipes(t)
	r.startSystemd()
	r.must(os.Remove(r.path("secret")))
	r.do("systemctl --user start --no-block job-a") // or a quick enough exit fails the start itself
	r.eventually("more tries than the default limit", func() bool { return r.property("a", "NRestarts") > 6 })
}

func TestRecipeRollingRestart(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]string{"on their data": ":", "on empty directories": `rm -r "$(find "$HOME" -type d -name job-$1)"/*`} {
		t.Run(name, func(t *testing.T) {
			r := newRecipes(t)
			r.startSystemd()
			r.do("systemctl --user start job-a job-b job-c")
			first := r.settled()
			pids := func() []int {
				return []int{r.property("a", "MainPID"), r.property("b", "MainPID"), r.property("c", "MainPID")}
			}
			before := pids()

			ssh := `ssh() { systemctl --user stop job-$1 && ` + between + ` && $3 --user $4 $5-$1; }` + "\n"
			r.do(ssh + r.block("A rolling restart", 0))
			r.termAfter(first)
			if after := pids(); slices.ContainsFunc(after, func(pid int) bool { return slices.Contains(before, pid) }) {
				t.Errorf("the nodes were %v, and are %v", before, after)
			}
		})
	}
}
