package session

import (
	"maps"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/clock"
)

const (
	// A member is out of touch once it misses the rounds that others answered over this long.
	sourceSilence = 400 * time.Millisecond
	// A member is behind once it lacks what another had applied this long ago.
	sourceLag = 1500 * time.Millisecond
	// Members this much farther than the nearest serve as well, which spreads the clients among them.
	sourceSpread = 5 * time.Millisecond
)

// sources chooses the member that takes a session's requests and feeds it the queues.
type sources struct {
	members map[string]*source
	chosen  string
	latest  clock.Time // the newest round that any member has answered

	// Each member should reach goal by goalAt, and should have reached the goal before it.
	reached, goal uint64
	goalAt        clock.Time
}

type source struct {
	round       clock.Time
	rtt         time.Duration
	applied     uint64
	lagging     bool
	missedSince clock.Time // when another member answered a later round, or 0
}

func (s *sources) keep(membership *wire.Membership) {
	maps.DeleteFunc(s.members, func(name string, _ *source) bool { return membership.Named(name) == nil })
}

func (s *sources) heard(now clock.Time, from string, grant *wire.Grant) {
	round := clock.Time(grant.Sent)
	if s.members[from] == nil {
		s.members[from] = &source{}
	}
	if grant.Repeated || round <= s.members[from].round {
		return
	}
	*s.members[from] = source{round: round, rtt: now.Sub(round), applied: grant.Applied, lagging: grant.Applied < s.reached}
	if round <= s.latest {
		return
	}
	if s.latest = round; now >= s.goalAt {
		s.reached, s.goalAt = s.goal, now.Add(sourceLag)
		for _, member := range s.members {
			s.goal = max(s.goal, member.applied)
		}
	}
	for _, member := range s.members {
		if member.round < round && member.missedSince == 0 {
			member.missedSince = now
		}
	}
}

func (s *sources) serves(now clock.Time, name string) bool {
	member := s.members[name]
	return member != nil && !member.lagging && (member.missedSince == 0 || now.Sub(member.missedSince) < sourceSilence+member.rtt)
}

func (s *sources) live(now clock.Time) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.members)), func(name string) bool { return !s.serves(now, name) })
}

// LogStuck tells that this member's own log cannot advance. As soon as another is ahead, it is then
// behind, with no time to catch up: the entry that it lacks may be the one that makes it a leader.
func (r *Requester) LogStuck() {
	if own := r.members[r.config.Name]; own != nil {
		for _, other := range r.members {
			own.lagging = own.lagging || other.applied > own.applied
		}
	}
}

// Source returns the member to use, or "" if none has answered yet. A member uses itself while it
// keeps up with the log. A client keeps to one of the nearest for as long as that serves.
func (r *Requester) Source(now clock.Time) string {
	s := &r.sources
	if r.config.Member && s.serves(now, r.config.Name) {
		s.chosen = r.config.Name
	}
	if s.serves(now, s.chosen) || !r.connected {
		return s.chosen
	}
	live, nearest := s.live(now), maxRoundTrip
	for _, name := range live {
		nearest = min(nearest, s.members[name].rtt)
	}
	live = slices.DeleteFunc(live, func(name string) bool { return s.members[name].rtt > nearest+sourceSpread })
	if len(live) > 0 {
		s.chosen = live[r.random.IntN(len(live))]
	}
	return s.chosen
}
