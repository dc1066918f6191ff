package caucus

import "github.com/caucus/caucus/internal/election"

type placement struct{}

func (r *report) place([]election.Member) placement {
	if r.Why = "No leader: " + noFitCandidate + "."; r.Leader != "" {
		r.Why = r.Leader + " leads because it holds the lease."
	}
	return placement{}
}

func (placement) rank(*election.Session) int              { return 0 }
func (placement) annotate(*NodeStatus, *election.Session) {}
