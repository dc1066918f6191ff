package caucus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/tenure"
	"github.com/caucus/caucus/vote"
)

// Node is one member of a cluster. It votes from Start until Close, and is a candidate while Lead
// runs. Its methods are safe for concurrent use.
type Node struct {
	config Config
	keeper tenure.Keeper
	mesh   *mesh.Mesh // nil without peers

	ctx        context.Context // ends when Close begins
	cancel     context.CancelCauseFunc
	background sync.WaitGroup
	close      func() error

	// won passes a term to Lead. The keeper grants none until the last is finished, so it has room.
	won chan *Term

	// offerMu keeps offers in order. It is taken before the keeper's lock, and mu after it.
	offerMu sync.Mutex
	profile place.Profile

	mu      sync.Mutex
	term    *Term
	leading chan struct{} // while Lead runs; closed when it returns
	history history
}

// Start joins the cluster and returns at once, without waiting for peers or a leader. The context
// bounds only the start; the node runs until Close.
func Start(ctx context.Context, config Config) (*Node, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, mesh.BadConfig(err)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	n := &Node{config: config, profile: config.profile(), won: make(chan *Term, 1)}
	n.ctx, n.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	n.close = sync.OnceValue(n.shutDown)
	if err := n.wire(ctx); err != nil {
		n.cancel(err)
		return nil, err
	}
	n.background.Go(n.logWaiting)
	if config.Health != nil {
		n.background.Go(n.watchHealth)
	}
	return n, nil
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

// Term returns the node's own term, or nil if it does not lead or has been told to stop.
func (n *Node) Term() *Term {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.term == nil || n.term.ctx.Err() != nil || !n.term.Valid() {
		return nil
	}
	return n.term
}

// SetRule changes this node's Config.Rule. The leader's rule is the one in force.
func (n *Node) SetRule(rule vote.Rule) error {
	if err := checkRule(rule); err != nil {
		return err
	}
	n.offer(func(p *place.Profile) { p.Rule = rule })
	return nil
}

// Close leaves the cluster. If the node leads, Close ends the term, waits for the work for at most
// the grace, and hands over.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.withdraw() // first, so that the lead is not handed back here
	n.cancel(ErrClosed)
	n.mu.Lock()
	leading := n.leading
	n.mu.Unlock()
	if leading != nil {
		select {
		case <-leading:
		case <-time.After(n.config.Grace):
		}
	}
	n.background.Wait()
	err := errors.Join(n.keeper.Close(), n.closeMesh())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.history.close()
	return err
}

func (n *Node) offer(change func(*place.Profile)) {
	n.offerMu.Lock()
	defer n.offerMu.Unlock()
	change(&n.profile)
	n.keeper.Offer(n.profile)
}

// publish takes in what the keeper has decided.
func (n *Node) publish(state tenure.State) {
	n.mu.Lock()
	defer n.mu.Unlock()
	hold := state.Hold
	switch {
	case hold.Token == 0:
		n.term = nil
	case n.term == nil || n.term.token != hold.Token:
		n.term = newTerm(n.ctx, hold.Token, n.config.clock)
		n.term.follow(hold)
		n.won <- n.term
	default:
		n.term.follow(hold)
	}
	if n.history.record(state.Leader) {
		n.logLeader(state.Leader)
	}
}

func (n *Node) logLeader(leader tenure.Leader) {
	if leader.Name == "" {
		n.config.Logger.Info("no leader")
		return
	}
	n.config.Logger.Info("new leader", "leader", leader.Name, "token", leader.Token, "cause", leader.Cause.String())
}

// logWaiting says what stands between the cluster and a leader, once for each reason that lasts.
// An ordinary election is over too soon to be mentioned.
func (n *Node) logWaiting() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var previous, logged string
	for {
		select {
		case <-ticker.C:
		case <-n.ctx.Done():
			return
		}
		if n.Leader().Leader != "" {
			previous, logged = "", ""
			continue
		}
		reason := n.keeper.Report().Waiting
		if reason == previous && reason != logged {
			n.config.Logger.Warn("still no leader", "cause", reason)
			logged = reason
		}
		previous = reason
	}
}
