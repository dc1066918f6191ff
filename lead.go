package caucus

import (
	"context"
	"errors"

	"github.com/caucus/caucus/internal/election/place"
)

// ErrClosed is what [Node.Lead] returns when the node is closed.
var ErrClosed = errors.New("the node is closed")

// Lead stands for election, and calls work once for each term that the node wins. The work's
// context ends before the lease does, and the lease is released only after the work has returned.
//
// After a lost term the node stands again. Lead returns when ctx ends, with ctx's error; when the
// work returns of its own accord, with its result; or with any error of the work's other than its
// context's. Only one call may run at a time.
func (n *Node) Lead(ctx context.Context, work func(context.Context, *Term) error) error {
	if err := n.stand(); err != nil {
		return err
	}
	defer n.standDown()
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-n.ctx.Done():
			return ErrClosed
		case term := <-n.won:
			if again, err := n.serve(ctx, term, work); !again {
				return err
			}
		}
	}
}

// serve runs the work for one term, and reports whether to stand again.
func (n *Node) serve(ctx context.Context, term *Term, work func(context.Context, *Term) error) (again bool, err error) {
	defer func() {
		if !again {
			n.withdraw() // before the release, so that the lead is not handed back here
		}
		n.finish(term)
	}()
	if ctx.Err() != nil || term.ctx.Err() != nil || !term.Valid() {
		return true, nil
	}
	workCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(term.ctx, func() { cancel(context.Cause(term.ctx)) })()
	withdrawn := make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() { n.withdraw(); close(withdrawn) })
	defer func() {
		if !stopWatching() {
			<-withdrawn // or it could withdraw a later call of Lead
		}
	}()

	err = work(workCtx, term)

	// After a pause the work may see Valid turn false before any timer has ended its context.
	told := ctx.Err() != nil || term.ctx.Err() != nil || !term.Valid()
	obeyed := err == nil || errors.Is(err, workCtx.Err()) || errors.Is(err, context.Cause(workCtx))
	return told && obeyed || errors.Is(err, ErrTermEnded), err
}

func (n *Node) stand() error {
	n.mu.Lock()
	busy := n.leading != nil
	if !busy {
		n.leading = make(chan struct{})
	}
	n.mu.Unlock()
	if busy {
		return errors.New("another call of Lead is running on this node")
	}
	n.offer(func(p *place.Profile) { p.Standing = n.ctx.Err() == nil })
	return nil
}

func (n *Node) withdraw() { n.offer(func(p *place.Profile) { p.Standing = false }) }

func (n *Node) standDown() {
	n.withdraw()
	select {
	case term := <-n.won: // it was won just as the node withdrew
		n.finish(term)
	default:
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.leading)
	n.leading = nil
}

func (n *Node) finish(term *Term) {
	term.retire()
	n.keeper.Finish(term.token)
}
