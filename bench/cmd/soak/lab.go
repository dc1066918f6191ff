//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/soak/record"
	"github.com/caucus/caucus/internal/clock"
)

// lab is the hosts and their network. One more namespace, after the hosts', is the operator's.
type lab struct {
	settings
	net     *netlab.Net
	hosts   []*host
	records record.File
	// diary has the faults and the operator's commands, with times to compare with the hosts' logs.
	diary *os.File

	mu   sync.Mutex
	cuts []*cut
}

// cut reports whether the link from one host to another is down.
type cut func(from, to int) bool

// prepare builds the programs, and writes the files that they read.
func prepare(ctx context.Context, dir string) error {
	// Git refuses to describe a user's checkout to root.
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", filepath.Join(dir, "bin")+"/",
		"./cmd/soak/job", "./cmd/soak/replica", "github.com/caucus/caucus/cmd/caucus")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build, which must run in bench/: %w: %s", err, out)
	}
	secret, err := exec.CommandContext(ctx, filepath.Join(dir, caucusProgram), "keygen").Output()
	if err != nil {
		return fmt.Errorf("caucus keygen: %w", err)
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, secretFile), secret, 0o600),
		os.WriteFile(filepath.Join(dir, crontabFile), []byte(crontab()), 0o600))
}

// open starts every host. The lab must be closed even if it fails.
func (l *lab) open(roles []role) error {
	matrix, err := netlab.Select(fmt.Sprint("lan:", len(roles)+1), nil)
	if err != nil {
		return err
	}
	if l.net, err = netlab.New(matrix, l.seed); err != nil {
		return err
	}
	if l.records, err = record.Open(filepath.Join(l.dir, recordsFile)); err != nil {
		return err
	}
	if l.diary, err = l.openLog("faults"); err != nil {
		return err
	}
	for _, shard := range shardNames(roles) {
		l.records.Add(record.Record{Kind: record.Expected, Shard: shard})
	}
	for i, role := range roles {
		h := &host{role: role, lab: l, index: i}
		if h.log, err = l.openLog(role.name); err != nil {
			return err
		}
		if h.cgroup, err = newCgroup(l.cores); err != nil {
			return err
		}
		l.hosts = append(l.hosts, h)
		if err := h.start(); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) openLog(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(l.dir, name+".log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
}

func (l *lab) close() error {
	var errs []error
	for _, h := range l.hosts {
		if h.node.Load() != nil {
			h.powerOff()
		}
		errs = append(errs, h.cgroup.remove(), h.log.Close())
	}
	if l.net != nil {
		errs = append(errs, l.net.Close())
	}
	return errors.Join(errs...)
}

func (l *lab) command(output *os.File, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = l.dir, output, output
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // other variables could change the defaults
	// In a session of its own, a paused node gets no SIGHUP for being orphaned, and no Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// note records a step of the soak.
func (l *lab) note(kind record.Kind, what, where string) {
	l.records.Add(record.Record{Kind: kind, Note: what, Host: where})
	fmt.Fprintln(l.diary, time.Now().Format("2006-01-02 15:04:05.000"), kind, what, where)
}

// operate runs an operator's command once.
func (l *lab) operate(args ...string) error {
	flags := []string{"--join", strings.Join(addresses(l.members), ","), "--secret-file", secretFile, "--timeout", "3s"}
	cmd := l.command(l.diary, slices.Concat([]string{caucusProgram}, args, flags)...)
	if err := l.net.Do(len(l.hosts), cmd.Start); err != nil {
		return err
	}
	return cmd.Wait()
}

// insist repeats an operator's command until it succeeds, as it must once the other faults are mended.
func (l *lab) insist(ctx context.Context, args ...string) {
	for until := time.Now().Add(patience); ctx.Err() == nil && l.operate(args...) != nil; clock.Sleep(ctx, time.Second) {
		if time.Now().After(until) {
			l.note(record.Broken, fmt.Sprintf("could not %s in %v", strings.Join(args, " "), patience), "the operator")
			return
		}
	}
}

// cut takes links down, beside any that are down already, and returns what mends them.
func (l *lab) cut(down cut) (mend func()) {
	l.changeCuts(func(cuts []*cut) []*cut { return append(cuts, &down) })
	return func() {
		l.changeCuts(func(cuts []*cut) []*cut { return slices.DeleteFunc(cuts, func(c *cut) bool { return c == &down }) })
	}
}

func (l *lab) changeCuts(change func([]*cut) []*cut) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cuts = change(l.cuts)
	l.net.Cut(func(from, to int) bool {
		return slices.ContainsFunc(l.cuts, func(down *cut) bool { return (*down)(from, to) })
	})
}
