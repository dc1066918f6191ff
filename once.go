package caucus

import (
	"cmp"
	"context"
	"log/slog"
	"net"

	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/once"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

// OnceConfig describes one process of [ElectOnce]. It needs Name, Peers and Secrets. The fields
// that it shares with [Config] mean the same.
type OnceConfig struct {
	Name    string
	Peers   map[string]string
	Secrets []string
	Cluster string
	Listen  string
	Conn    net.PacketConn
	Logger  *slog.Logger

	// Rule and Counter must be the same in every process. The defaults are Borda and the node counter.
	Rule    vote.Rule
	Counter ring.Counter
}

// OnceResult is the outcome of [ElectOnce].
type OnceResult struct {
	// Leader is the winner's name, the same in every process.
	Leader string `json:"leader"`
	// RingMessages is how many messages this process sent around the ring, repeats aside.
	RingMessages int `json:"ring_messages"`
}

// ElectOnce chooses one coordinator among processes that all call it, with no server and no disk.
// They may start in any order. It waits for every peer until ctx ends, and then names the missing.
// Once it knows the winner it stays until all do, and returns the winner even if ctx ends first.
//
// The winner holds no lease and no token, and nobody takes over if it dies. For those, use [Start].
func ElectOnce(ctx context.Context, config OnceConfig) (OnceResult, error) {
	counter, err := ring.ParseCounter(string(cmp.Or(config.Counter, ring.NodeCounter)))
	if err == nil {
		err = checkRule(config.Rule)
	}
	if err != nil {
		if config.Conn != nil {
			config.Conn.Close()
		}
		return OnceResult{}, mesh.BadConfig(err)
	}
	outcome, err := once.Elect(ctx, mesh.Config{
		Cluster: config.Cluster, Name: config.Name, Peers: config.Peers, Secrets: config.Secrets,
		Listen: config.Listen, Conn: config.Conn, Logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
	}, config.Rule, counter)
	return OnceResult(outcome), err
}
