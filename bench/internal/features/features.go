//go:build linux

// Package features times each feature through the library, the command line and HTTP.
package features

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/internal/clock"
)

const (
	election = "orders"
	// The two candidates are clients beside the first member.
	library, sidecar = "library", "sidecar"
	httpAddress      = "127.0.0.1:8080"
)

// site is three members and an election's two candidates: a node in this process, and a 'caucus run --http'.
type site struct {
	lab       part.Lab
	column    string
	net       *netlab.Net
	join      []string
	processes []*exec.Cmd
	node      *caucus.Node
	shards    *caucus.Shards
}

// Run measures a small election and a large one, and the large one again across regions.
func Run(ctx context.Context, lab part.Lab) error {
	for _, c := range []struct {
		column, network string
		shards          int
	}{{"1 shard, lan", "lan:3", 1}, {"3,907 shards, lan", "lan:3", 3907}, {"3,907 shards, europe", "europe", 3907}} {
		lab.Try(ctx, c.column, 90*time.Second, func(ctx context.Context) error {
			s := &site{lab: lab, column: c.column}
			defer s.close()
			if err := s.start(ctx, c.network, c.shards); err != nil {
				return err
			}
			// HTTP comes last, since a node that has answered /leader is slower to hand over.
			return errors.Join(s.timeLibrary(ctx), s.timeCommands(ctx), s.timeHTTP(ctx))
		})
	}
	return nil
}

func (s *site) start(ctx context.Context, network string, shards int) error {
	matrix, err := s.lab.Network(network)
	if err != nil {
		return err
	}
	if s.lab.Dir, err = os.MkdirTemp(s.lab.Dir, ""); err != nil {
		return err
	}
	if s.net, err = netlab.New(matrix, s.lab.Seed); err != nil {
		return err
	}
	var peers []string
	for i, name := range matrix.Names {
		s.join = append(s.join, fmt.Sprint(netlab.Addr(i), ":7420"))
		peers = append(peers, name+"="+s.join[i])
	}
	spawn := func(host int, args ...string) {
		cmd := s.lab.Command(ctx, s.lab.Path("caucus"), args...)
		s.processes, err = append(s.processes, cmd), errors.Join(err, s.net.Do(host, cmd.Start))
	}
	for i, name := range matrix.Names {
		spawn(i, "serve", "--name", name, "--data-dir", name, "--peers", strings.Join(peers, ","))
	}
	spawn(0, "run", "--name", sidecar, "--join", strings.Join(s.join, ","), "--election", election, "--shards", strconv.Itoa(shards), "--http", httpAddress)

	secret, readErr := os.ReadFile(s.lab.Path("secret"))
	config := caucus.Config{Name: library, Join: s.join, Secrets: strings.Fields(string(secret))}
	if err := errors.Join(err, readErr, s.net.Do(0, func() (err error) {
		config.Conn, err = new(net.ListenConfig).ListenPacket(ctx, "udp4", ":0")
		return err
	})); err != nil {
		return err
	}
	if s.node, err = caucus.Start(ctx, config); err != nil {
		return err
	}
	s.shards = s.node.Shards(election, shards)
	go func() {
		_ = s.shards.Lead(ctx, func(ctx context.Context, _ *caucus.Term) error { // it ends with the node
			<-ctx.Done()
			return nil
		})
	}()
	return until(ctx, func() bool {
		return slices.ContainsFunc(s.shards.Status().Elections, func(e caucus.ElectionStatus) bool {
			return e.Name == election && e.Candidates == 2 && e.Holders[library]+e.Holders[sidecar] == shards && min(e.Holders[library], e.Holders[sidecar]) == shards/2
		})
	})
}

func (s *site) close() {
	if s.node != nil {
		_ = s.node.Close() // the members go next
	}
	part.Stop(s.processes...)
	if s.net != nil {
		_ = s.net.Close()
	}
}

func until(ctx context.Context, done func() bool) error {
	for !done() {
		if !clock.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// step is one thing to time.
type step struct {
	row  string
	call func() error
}

// rounds takes the steps in turn, several times, and records each one's milliseconds. A step with no row is not timed.
func (s *site) rounds(ctx context.Context, table string, pause time.Duration, steps ...step) error {
	for range s.lab.Trials {
		for _, step := range steps {
			clock.Sleep(ctx, pause)
			start := time.Now()
			if err := step.call(); err != nil {
				return fmt.Errorf("%s: %w", step.row, err)
			}
			if step.row != "" {
				s.lab.Column(table, s.column)(step.row+", ms", clock.Milliseconds(time.Since(start)))
			}
		}
	}
	return nil
}

// client commands the election.
func (s *site) client() caucus.Client {
	client := s.node.Client()
	client.Election = election
	return client
}

func (s *site) timeLibrary(ctx context.Context) error {
	const table, calls = "The library", 200_000
	client, last := s.client(), s.shards.Count()-1
	if err := client.TransferShard(ctx, last, library); err != nil {
		return err
	}
	if err := until(ctx, func() bool { return s.shards.Term(last) != nil && s.shards.Owner(last).Leader == library }); err != nil {
		return err
	}
	term := s.shards.Term(last)
	for _, c := range []struct {
		row   string
		right func() bool
	}{
		{"`Term.Valid`", term.Valid},
		{"`Shards.Term`", func() bool { return s.shards.Term(last) == term }},
		{"`Shards.Owner`", func() bool { return s.shards.Owner(last).Leader == library }},
	} {
		start := time.Now()
		for range calls {
			if !c.right() {
				return fmt.Errorf("%s gave a wrong answer", c.row)
			}
		}
		s.lab.Column(table, s.column)(c.row+", ns", float64(time.Since(start))/calls)
	}
	return errors.Join(s.rounds(ctx, table, 20*time.Millisecond,
		step{"`Checkpoint` of 1 KiB", func() error {
			return term.Checkpoint(ctx, []byte(strings.Repeat(rand.Text()[:16], caucus.MaxCheckpoint/16)))
		}},
		step{"`LastCheckpoint`", func() error { _, err := term.LastCheckpoint(ctx); return err }},
		step{"`Client.Status`", func() error { _, err := client.Status(ctx); return err }},
		step{"`Client.History`", func() error { _, err := client.History(ctx); return err }},
		step{"winning and leaving a new election", func() error {
			return s.node.Election(rand.Text()).Lead(ctx, func(context.Context, *caucus.Term) error { return nil })
		}},
	), s.rounds(ctx, table, 20*time.Millisecond,
		step{"`Client.TransferShard`", func() error { return client.TransferShard(ctx, last, sidecar) }},
		step{"", func() error { return client.TransferShard(ctx, last, library) }},
	))
}

func (s *site) timeCommands(ctx context.Context) error {
	command := func(args ...string) func() error {
		return func() error {
			cmd := s.lab.Command(ctx, s.lab.Path("caucus"), append(args, "--join", strings.Join(s.join, ","))...)
			var complaint strings.Builder
			cmd.Stderr = &complaint
			if err := s.net.Do(0, cmd.Run); err != nil {
				return fmt.Errorf("%w: %s", err, &complaint)
			}
			return nil
		}
	}
	return s.rounds(ctx, "The command line, with the start of its process", 50*time.Millisecond,
		step{"`status`", command("status", "--election", election)},
		step{"`history`", command("history")},
		step{"", command("transfer", library, "--election", election)},
		step{"`transfer` of every shard", command("transfer", sidecar, "--election", election)},
		step{"`drain` of a node with every shard", command("drain", sidecar)},
		step{"", command("undrain", sidecar)},
		step{"", command("transfer", sidecar, "--election", election)},
	)
}
