//go:build linux

package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// System is a way to elect a leader.
type System struct {
	Name    string
	program string
	flags   []string
	// Fenced tells whether tokens are meant to rise across the cluster.
	Fenced bool
	// Expected is roughly the outage that it rides out. It only decides which lengths are tried.
	Expected time.Duration
}

const (
	caucusProgram = "caucus"
	nodeProgram   = "caucus-node"
	beatProgram   = "beat"
)

// Named returns a system. A name such as etcd@500ms sets its election timeout, or Caucus's ride-out.
func Named(name string) (System, error) {
	known := []System{
		{"caucus", caucusProgram, nil, true, 750 * time.Millisecond},
		{"caucus-library", nodeProgram, nil, true, 750 * time.Millisecond},
		{"etcd", "etcd-node", nil, false, time.Second},
		{"raft", "raft-node", nil, true, time.Second},
		{"etcd-election", "etcd-node", []string{"--election"}, true, time.Second},
		{"etcd-election-watch", "etcd-node", []string{"--election", "--watch"}, true, time.Second},
	}
	kind, setting, tuned := strings.Cut(name, "@")
	i := slices.IndexFunc(known, func(s System) bool { return s.Name == kind })
	timeout, _ := time.ParseDuration(setting) // what is no time is zero
	if i < 0 || tuned && timeout <= 0 {
		return System{}, fmt.Errorf("cannot use %q; give caucus, caucus-library, etcd, raft, etcd-election or etcd-election-watch, with or without @TIME", name)
	}
	s := known[i]
	if tuned {
		flag := "--timeout"
		if s.program == caucusProgram {
			flag = "--ride-out"
		}
		s.Name, s.flags, s.Expected = name, append(s.flags, flag, setting), timeout
	}
	if kind == "raft" {
		s.Expected = s.Expected * 2 / 5 // its leader steps down after half the timeout
	}
	return s, nil
}

// Programs is a directory that holds the systems' executables, and a secret for Caucus.
type Programs string

func (p Programs) path(name string) string { return filepath.Join(string(p), name) }

// Build compiles every program of the benchmark, and etcd's own, which Go names "server". The working
// directory must be this module's, inside a checkout, whose Caucus it builds unless an executable is named.
func (p Programs) Build(ctx context.Context, caucus string) error {
	if err := p.addCaucus(ctx, caucus); err != nil {
		return err
	}
	return p.build(ctx, ".", "./cmd/"+beatProgram, "./cmd/"+nodeProgram, "./cmd/etcd-node", "./cmd/raft-node", "./cmd/fleet-client", "go.etcd.io/etcd/server/v3")
}

func (p Programs) addCaucus(ctx context.Context, executable string) (err error) {
	if executable == "" {
		err = p.build(ctx, "..", "./cmd/caucus")
	} else if executable, err = filepath.Abs(executable); err == nil {
		err = os.Symlink(executable, p.path(caucusProgram))
	}
	if err != nil {
		return err
	}
	secret, err := exec.CommandContext(ctx, p.path(caucusProgram), "keygen").Output()
	if err != nil {
		return fmt.Errorf("%s keygen: %w", executable, err)
	}
	return os.WriteFile(p.path("secret"), secret, 0o600)
}

func (p Programs) build(ctx context.Context, module string, packages ...string) error {
	// Git refuses to describe a user's checkout to root.
	args := append([]string{"-C", module, "build", "-buildvcs=false", "-o", string(p) + "/"}, packages...)
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build, which must run in bench/: %w: %s", err, out)
	}
	return nil
}

// command returns a node's command line.
func (s System) command(programs Programs, member []string, beatFile string, beatInterval time.Duration) []string {
	if s.program == caucusProgram {
		argv := append([]string{programs.path(s.program), "run", "--secret-file", programs.path("secret")}, member...)
		return append(append(argv, s.flags...), "--", programs.path(beatProgram), beatFile, beatInterval.String())
	}
	argv := append([]string{programs.path(s.program), "--beat", beatFile, "--beat-interval", beatInterval.String()}, member...)
	if s.program == nodeProgram {
		argv = append(argv, "--secret-file", programs.path("secret"))
	}
	return append(argv, s.flags...)
}
