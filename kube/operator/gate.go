package operator

import (
	"context"
	"sync"
)

// gate admits work during a term, and keeps count of it, so that the term is released only after it.
type gate struct {
	mu      sync.Mutex
	ctx     context.Context // the term's, or nil
	running sync.WaitGroup
}

func (g *gate) open(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ctx = ctx
}

// enter returns the term's context and what to call when the work is done, or nil if there is no term.
func (g *gate) enter() (ctx context.Context, leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx == nil || g.ctx.Err() != nil {
		return nil, nil
	}
	g.running.Add(1)
	return g.ctx, g.running.Done
}

// drain admits no more work, and waits for what was admitted.
func (g *gate) drain() {
	g.mu.Lock()
	g.ctx = nil
	g.mu.Unlock()
	g.running.Wait()
}
