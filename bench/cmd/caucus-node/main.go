//go:build linux

// Command caucus-node is one member that uses Caucus as a library, and beats while it leads.
package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"strings"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/bench/internal/peer"
)

func main() {
	caucus.Guard()
	secretFile := flag.String("secret-file", "", "file that holds the cluster's secret")
	peer.Main(func(ctx context.Context, n peer.Node) error {
		secret, err := os.ReadFile(*secretFile)
		if err != nil {
			return err
		}
		config := caucus.Config{Name: n.Name, Peers: map[string]string{}, Secrets: strings.Fields(string(secret)), DataDir: n.DataDir, RideOut: n.Timeout}
		for _, member := range n.Members {
			config.Peers[member.Name] = member.Addr
		}
		node, err := caucus.Start(ctx, config)
		if err != nil {
			return err
		}
		err = node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
			if err := n.Beat(term.Token(), func() bool { return ctx.Err() == nil && term.Valid() }); err != nil {
				return err
			}
			<-ctx.Done()
			return nil
		})
		if ctx.Err() != nil {
			err = nil
		}
		return errors.Join(err, node.Close())
	})
}
