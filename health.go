package caucus

import (
	"context"
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	healthPeriod = time.Second

	failuresToWithdraw = 3
	passesToReturn     = 2
)

// watchHealth runs Config.Health until the node closes.
func (n *Node) watchHealth() {
	ticker := time.NewTicker(healthPeriod)
	defer ticker.Stop()
	check := healthCheck{run: n.config.Health, timeout: n.config.HealthTimeout}
	healthy, against, needed := false, 0, 1
	for first := true; ; first = false {
		err := check.once(n.ctx)
		if n.ctx.Err() != nil {
			return
		}
		if against++; (err == nil) == healthy {
			against = 0
		}
		if against >= needed {
			healthy, against, needed = !healthy, 0, passesToReturn
			if healthy {
				needed = failuresToWithdraw
			}
			n.reportHealth(err)
		} else if first {
			n.reportHealth(err)
		}
		select {
		case <-ticker.C:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) reportHealth(err error) {
	var detail string
	if err == nil {
		n.logger.Info("healthy")
	} else {
		detail = election.Clip(err.Error())
		n.logger.Warn("unhealthy, so not a candidate", "cause", err)
	}
	n.offer(func(p *pb.Profile) { p.Healthy, p.HealthDetail = err == nil, detail })
}

// healthCheck runs one check at a time. One that ignores its context goes on failing until it
// returns, so hung checks do not pile up.
type healthCheck struct {
	run     func(context.Context) error
	timeout time.Duration
	running chan error
}

func (h *healthCheck) once(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, fmt.Errorf("the check took more than %v", h.timeout))
	defer cancel()
	if h.running != nil {
		select {
		case <-h.running: // too late to count
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	result := make(chan error, 1)
	h.running = result
	go func() { result <- h.run(ctx) }()
	select {
	case err := <-result:
		h.running = nil
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
