//go:build linux

package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// System is a way to elect a leader.
type System struct {
	Name    string
	program string
	flags   []string
	// Fenced tells whether tokens are meant to rise across the cluster.
	Fenced bool
}

const (
	caucusProgram = "caucus"
	beatProgram   = "beat"
)

// Systems lists every system. The tuned peers get that election timeout, and the tuned Caucus rides
// out half of it.
func Systems(tuned time.Duration) []System {
	timeout := []string{"--timeout", tuned.String()}
	return []System{
		{"caucus", caucusProgram, nil, true},
		{"caucus-tuned", caucusProgram, []string{"--ride-out", (tuned / 2).String()}, true},
		{"etcd", "etcd-node", nil, false},
		{"etcd-tuned", "etcd-node", timeout, false},
		{"raft", "raft-node", nil, true},
		{"raft-tuned", "raft-node", timeout, true},
		{"etcd-election", "etcd-node", []string{"--election"}, true},
		{"etcd-election-watch", "etcd-node", []string{"--election", "--watch"}, true},
	}
}

// Programs is a directory that holds the systems' executables, and a secret for Caucus.
type Programs string

func (p Programs) path(name string) string { return filepath.Join(string(p), name) }

// Build compiles what the systems need. The working directory must be this module's, inside a
// checkout, whose Caucus it builds unless an executable is named.
func (p Programs) Build(ctx context.Context, systems []System, caucus string) error {
	packages := []string{"./cmd/" + beatProgram}
	for _, system := range systems {
		if system.program != caucusProgram {
			packages = append(packages, "./cmd/"+system.program)
		}
	}
	if slices.ContainsFunc(systems, func(s System) bool { return s.program == caucusProgram }) {
		if err := p.addCaucus(ctx, caucus); err != nil {
			return err
		}
	}
	return p.build(ctx, ".", packages...)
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
	return append(argv, s.flags...)
}
