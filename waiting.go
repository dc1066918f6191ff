package caucus

import (
	"log/slog"
	"time"

	"github.com/caucus/caucus/internal/election"
)

// ordinaryStart covers founding a cluster, and the default wait for a first term on any engine.
const ordinaryStart = 15 * time.Second

// waitLog logs why a node has no leader. Waiting is news during an ordinary start, and a warning after it.
type waitLog struct {
	logger                 *slog.Logger
	ordinaryUntil          time.Time
	previous, told, warned string
}

// observe is called each second. It logs a reason that it has seen twice in a row, since an ordinary
// election is over sooner.
func (w *waitLog) observe(now time.Time, reason string) {
	lasted := reason == w.previous
	switch w.previous = reason; {
	case !lasted:
	case reason == "":
		w.warned, w.ordinaryUntil = "", now // the start is over
	case now.Before(w.ordinaryUntil):
		if reason != w.told {
			w.told = reason
			w.logger.Info("waiting for a leader", "cause", reason)
		}
	case reason != w.warned:
		w.warned = reason
		w.logger.Warn("still no leader", "cause", reason)
	}
}

// waitingFor says what keeps the node from its cluster, or the default election from having a leader.
func (n *Node) waitingFor() (reason string) {
	if n.Leader().Leader != "" {
		return ""
	}
	n.backend.Inspect(func(s election.Snapshot) {
		if !s.Connected || s.Waiting != "" {
			reason = s.Waiting
		} else if s.Table != nil && s.Table.Elections[DefaultElection] != nil && n.candidacy(DefaultElection) != nil {
			reason = "no candidate is fit: each is a witness, unhealthy, drained or still stopping"
		}
	})
	return reason
}
