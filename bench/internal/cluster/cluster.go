//go:build linux

// Package cluster runs a system's nodes on an emulated network, and follows who leads.
package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/netlab"
)

const port = 7946

// Cluster is one system's nodes. Set its exported fields, then start each node.
type Cluster struct {
	System       System
	Programs     Programs
	Net          *netlab.Net
	Dir          string // an empty directory for data, logs and beats
	BeatInterval time.Duration

	nodes [netlab.MaxNodes]*node
}

type node struct {
	*process
	beats     *beat.Tail
	signalled bool // and so may exit
}

// Start starts node i.
func (c *Cluster) Start(i int) error {
	var peers []string
	for j, name := range c.Net.Names {
		peers = append(peers, fmt.Sprintf("%s=%s:%d", name, netlab.Addr(j), port))
	}
	base := filepath.Join(c.Dir, c.Net.Names[i])
	if err := os.Mkdir(base+".data", 0o700); err != nil {
		return err
	}
	beats, err := beat.NewTail(base+".beat", i, beat.Silence(c.BeatInterval))
	if err != nil {
		return err
	}
	member := []string{"--name", c.Net.Names[i], "--peers", strings.Join(peers, ","), "--data-dir", base + ".data"}
	process, err := spawn(c.Net, i, c.System.command(c.Programs, member, base+".beat", c.BeatInterval), base+".log")
	if err != nil {
		beats.Close()
		return err
	}
	c.nodes[i] = &node{process: process, beats: beats}
	return nil
}

// Signal signals node i's main process alone.
func (c *Cluster) Signal(i int, signal os.Signal) error {
	c.nodes[i].signalled = true
	return c.nodes[i].cmd.Process.Signal(signal)
}

// Events returns the changes of leadership since the last call. It fails if a node has exited of
// its own accord.
func (c *Cluster) Events() (all []beat.Event, err error) {
	for i, n := range c.nodes[:c.Net.Len()] {
		if err := n.exited(); err != nil && !n.signalled {
			return nil, fmt.Errorf("node %s exited: %w", c.Net.Names[i], err)
		}
		events, err := n.beats.Poll(beat.Now())
		if err != nil {
			return nil, err
		}
		all = append(all, events...)
	}
	return all, nil
}

// Usage measures node i's main process, and its helpers: all its other processes but the job.
func (c *Cluster) Usage(i int) (main, helpers Usage, err error) {
	mainPid := c.nodes[i].cmd.Process.Pid
	for _, pid := range c.Net.Pids(i) {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); pid != mainPid && filepath.Base(program) != beatProgram {
			if err := helpers.Add(pid); err != nil {
				return main, helpers, err
			}
		}
	}
	err = main.Add(mainPid)
	return main, helpers, err
}

// Stop kills the main processes. Closing the network ends whatever they leave.
func (c *Cluster) Stop() {
	for _, n := range c.nodes {
		if n != nil {
			n.kill()
			n.beats.Close()
		}
	}
}
