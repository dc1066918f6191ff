package feed

import (
	"math/rand/v2"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// pingEvery is how often a quiet subscriber asks whether its member, which may have restarted, still
	// has its feed.
	pingEvery = time.Second
	// A feed is broken after this long with no answer. Of any one gap in the renewals, only
	// longestGap counts, since an outage explains the rest.
	brokenAfter = 5 * time.Second
	// A session with no term gives up sooner, since it has nothing to lose, and may be blocking a queue.
	brokenAfterIfIdle = 3 * time.Second
	longestGap        = 1500 * time.Millisecond
)

// Subscriber is a session's side of its feed.
type Subscriber struct {
	participant *election.Participant
	transport   transport.Transport
	random      *rand.Rand

	source     string
	session    election.SessionID
	feed, part uint64 // part is the last that the source has applied
	changed    []string
	isChanged  map[string]bool
	inFlight   *wire.Subscribe
	sendAt     clock.Time
	askedAt    clock.Time // when the source was last asked, or 0 if it has answered

	unanswered time.Duration // up to countedAt
	countedAt  clock.Time
}

// NewSubscriber returns a subscriber to whichever elections a participant needs.
func NewSubscriber(participant *election.Participant, transport transport.Transport, random *rand.Rand) *Subscriber {
	s := &Subscriber{participant: participant, transport: transport, random: random, isChanged: map[string]bool{}}
	participant.NeedChanged = s.needChanged
	return s
}

func (s *Subscriber) needChanged(name string) {
	if s.source != "" && !s.isChanged[name] {
		s.isChanged[name], s.changed = true, append(s.changed, name)
	}
}

func (s *Subscriber) restart(source string) {
	s.source, s.feed, s.part, s.inFlight, s.changed = source, s.random.Uint64(), 0, nil, nil
	clear(s.isChanged)
	names := s.participant.Elections()
	for _, name := range names {
		s.needChanged(name)
	}
}

// Update takes in an update. Any member's is safe to act on, asked for or not.
func (s *Subscriber) Update(now clock.Time, from string, update *wire.Update) {
	for _, view := range update.GetViews() {
		s.participant.Observe(now, view)
	}
	if update.GetFeed() != s.feed || s.source == "" {
		return
	}
	if s.unanswered, s.countedAt, s.askedAt = 0, now, 0; update.Number != 0 {
		s.transport.Send(from, &wire.Message{Kind: &wire.Message_Received{Received: &wire.Received{Feed: s.feed, Number: update.Number}}}, route.Shortest)
	}
	switch {
	case update.Number == 0 && update.Part < s.part: // the source lacks some of the list, or all
		s.restart(s.source)
	case s.inFlight != nil && update.Part == s.inFlight.Part:
		s.part, s.inFlight, s.sendAt = update.Part, nil, now.Add(pingEvery)
	case s.inFlight == nil && update.Number == 0:
		s.sendAt = now.Add(pingEvery)
	}
}

// Renewals is what a subscriber needs to know of its session's rounds.
type Renewals interface {
	// Source returns the member to subscribe to.
	Source(now clock.Time) string
	// Answered returns when the latest round that a majority has answered was sent.
	Answered() clock.Time
	// Late reports whether the answer to a later one is overdue.
	Late(now clock.Time) bool
}

// Tick keeps the feed going, and returns when there is more to do.
func (s *Subscriber) Tick(now clock.Time, renewals Renewals) (wake clock.Time) {
	source, answered := renewals.Source(now), renewals.Answered()
	if session := s.participant.Session(); session != s.session {
		s.session, s.unanswered, s.countedAt = session, 0, now
		s.restart(source)
	} else if source != s.source {
		s.restart(source)
	}
	if s.inFlight == nil && len(s.changed) > 0 {
		s.inFlight, s.sendAt, s.askedAt = s.nextPart(), now, 0
	}
	switch {
	case s.inFlight == nil && s.part == 0:
		return clock.Never
	case now < s.sendAt:
		return s.sendAt
	case renewals.Late(now) && now < s.askedAt.Add(pingEvery):
		// The members may have too much to do already.
		return s.askedAt.Add(pingEvery)
	case s.inFlight != nil:
		s.transport.Send(source, &wire.Message{Kind: &wire.Message_Subscribe{Subscribe: s.inFlight}}, route.Shortest)
	default:
		s.transport.Send(source, &wire.Message{Kind: &wire.Message_Received{Received: &wire.Received{Feed: s.feed}}}, route.Shortest)
	}
	s.sendAt, s.askedAt = now.Add(resendAfter+s.transport.Farthest()), now
	if answered > s.countedAt && s.session != 0 {
		s.unanswered, s.countedAt = s.unanswered+min(now.Sub(s.countedAt), longestGap), now
	}
	return s.sendAt
}

// Broken reports whether the feed has long had no answer while renewals have. An outage of both does
// not count, however long the session rides it out.
func (s *Subscriber) Broken() bool {
	return s.unanswered > brokenAfter || s.unanswered > brokenAfterIfIdle && !s.participant.Acting()
}

func (s *Subscriber) nextPart() *wire.Subscribe {
	part := &wire.Subscribe{Feed: s.feed, Part: s.part + 1, Session: uint64(s.session)}
	for room := transport.MaxMessage / 4; room > 0 && len(s.changed) > 0; s.changed = s.changed[1:] {
		name := s.changed[0]
		delete(s.isChanged, name)
		switch room -= len(name) + 2; {
		case s.participant.NeedsAll(name):
			part.Add = append(part.Add, name)
		case s.participant.Needs(name):
			part.AddOwn = append(part.AddOwn, name)
		default:
			part.Drop = append(part.Drop, name)
		}
	}
	return part
}
