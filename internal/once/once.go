// Package once holds one All-the-Way election among real processes, over the mesh.
package once

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

const (
	pollInterval = 50 * time.Millisecond
	logInterval  = 5 * time.Second
	// After a conflict a process stays for this long, so that the others find out too.
	// One with another secret does so only by dialling, which it may not do for two seconds.
	conflictStay = 3 * time.Second
)

// Outcome is what one process knows after an election.
type Outcome struct {
	Leader       string
	RingMessages int
}

type packet struct {
	from    string
	payload []byte
}

// Elect joins the mesh that config describes, whose Logger must be set, and holds the election.
func Elect(ctx context.Context, config mesh.Config, rule vote.Rule, counter ring.Counter) (Outcome, error) {
	// There is room for all that two neighbours can send at once. What overflows is sent again.
	inbox := make(chan packet, 2*route.MaxNodes)
	config.Receive = func(from string, payload []byte) {
		select {
		case inbox <- packet{from, append([]byte(nil), payload...)}:
		default:
		}
	}
	network, err := mesh.Start(config)
	if err != nil {
		return Outcome{}, err
	}
	defer network.Close()

	p := newProcess(network, config.Name, config.Peers, rule, counter)
	switch err = p.run(ctx, inbox, config.Logger); {
	case err == nil:
	case ctx.Err() == nil:
		p.giveUp(err)
		clock.Sleep(ctx, conflictStay)
		return Outcome{}, err
	case p.metadata.Phase == electing:
		return Outcome{}, fmt.Errorf("still waiting for %s: %w", p.awaited(), err)
	case p.metadata.Phase == decided:
		config.Logger.Warn("leaving with the winner known", "was_waiting_for", p.awaited(), "cause", err)
	}
	return Outcome{p.winner, p.ring.sent}, nil
}

func (p *process) run(ctx context.Context, inbox <-chan packet, logger *slog.Logger) error {
	poll, remind := time.NewTicker(pollInterval), time.NewTicker(logInterval)
	defer poll.Stop()
	defer remind.Stop()
	for {
		var over bool
		var err error
		select {
		case in := <-inbox:
			err = p.receive(time.Now(), in.from, in.payload)
		case <-poll.C:
			over, err = p.advance(time.Now())
		case <-remind.C:
			if p.metadata.Phase != leaving {
				logger.Info("waiting", "for", p.awaited())
			}
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if over || err != nil {
			return err
		}
	}
}
