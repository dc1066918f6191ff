//go:build linux

// Package peer is the command line of the nodes that beat for themselves.
package peer

import (
	"context"
	"flag"
	"log"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
)

// Member is one node of a cluster.
type Member struct{ Name, Addr string }

// Node is one node's configuration.
type Node struct {
	Member
	Members []Member // includes the node itself
	DataDir string
	Timeout time.Duration // the election timeout; zero keeps the defaults

	beatFile     string
	beatInterval time.Duration
}

// Beat beats for as long as leading reports true.
func (n Node) Beat(token uint64, leading func() bool) error {
	return beat.While(n.beatFile, n.beatInterval, token, leading)
}

// Main parses the flags and calls run with a context that ends on SIGTERM.
func Main(run func(context.Context, Node) error) {
	var n Node
	flag.StringVar(&n.Name, "name", "", "this node's name")
	members := flag.String("peers", "", "NAME=IP:PORT,... for every node")
	flag.StringVar(&n.DataDir, "data-dir", "", "directory for durable state")
	flag.StringVar(&n.beatFile, "beat", "", "file to append beats to while leading")
	flag.DurationVar(&n.beatInterval, "beat-interval", beat.Interval, "time between beats")
	flag.DurationVar(&n.Timeout, "timeout", 0, "election timeout; related timeouts scale with it")
	flag.Parse()
	for entry := range strings.SplitSeq(*members, ",") {
		name, addr, _ := strings.Cut(entry, "=")
		n.Members = append(n.Members, Member{name, addr})
		if name == n.Name {
			n.Addr = addr
		}
	}
	if n.Addr == "" || n.DataDir == "" || n.beatFile == "" {
		log.Fatal("need --name, --peers that lists it, --data-dir and --beat")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := run(ctx, n)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
