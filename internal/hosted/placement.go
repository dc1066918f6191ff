package hosted

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// Candidates claim a free lease in turn, a renewal's interval apart. After this many turns all
	// claim at once, which bounds the cost of a favourite that has failed unnoticed.
	maxTurns = 2
)

// note is what a member tells the others through the mesh. Safety rests on none of it.
type note struct {
	place.Profile
	cutOff bool // it cannot use the server
}

func (n note) encode() []byte {
	if n.cutOff {
		return append(n.Append(nil), 1)
	}
	return append(n.Append(nil), 0)
}

func decodeNote(data []byte) (n note, ok bool) {
	profile, rest, err := place.ReadProfile(data)
	if err != nil || len(rest) != 1 {
		return note{}, false // it may be a member of the built-in engine
	}
	return note{profile, rest[0] != 0}, true
}

// placement is who should hold the lease, as far as the mesh can tell.
type placement struct {
	view       *route.View
	notes      map[string]note // of the other reachable members
	announced  *note
	measuredAt clock.Time

	mover    place.Mover
	reviewAt clock.Time
}

func (k *Keeper) hasPeers() bool { return len(k.setup.Peers) > 1 }

func (k *Keeper) ownNote() note { return note{k.seat.Profile(), k.trouble() != nil} }

func (k *Keeper) announce() {
	if own, p := k.ownNote(), &k.placement; p.announced == nil || own != *p.announced {
		p.announced = &own
		k.setup.Network.SetNote(own.encode())
	}
}

func (k *Keeper) readNotes() {
	p, view := &k.placement, k.setup.Network.View()
	if view == p.view {
		return
	}
	earlier, rule := p.notes, k.seat.Profile().Rule
	p.view, p.notes = view, map[string]note{}
	for i, name := range view.Names {
		n, ok := decodeNote(view.Notes[i])
		if !ok || !view.Reachable[i] || i == view.Self {
			continue
		}
		p.notes[name] = n
		if was, known := earlier[name]; !known || was.Rule != n.Rule {
			tenure.CompareRules(k.setup.Logger, name, n.Rule, rule)
		}
	}
	if settled := k.now.Add(place.SettleFor); settled < p.measuredAt && k.survey().Complete() {
		p.measuredAt = settled
	}
}

func (k *Keeper) noteOf(name string) (n note, reachable bool) {
	if name == k.setup.Name {
		return k.ownNote(), true
	}
	n, reachable = k.placement.notes[name]
	return n, reachable
}

func (k *Keeper) survey() place.Survey {
	seed := fnv.New64a()
	seed.Write([]byte(k.setup.Cluster))
	survey := place.Survey{View: k.placement.view, Rule: k.seat.Profile().Rule, Pin: k.sight.Pin, Seed: seed.Sum64()}
	leader := k.leader().Name
	if n, reachable := k.noteOf(leader); reachable {
		survey.Rule = n.Rule
	}
	if k.holds() {
		survey.Pin = k.holding.pin
	} else if leader == "" && !k.sight.released() {
		survey.Pin = "" // it ended with its holder
	}
	for _, name := range slices.Sorted(maps.Keys(k.setup.Peers)) {
		n, reachable := k.noteOf(name)
		// It takes the server to claim the lease, though a leader may ride out a failed renewal.
		n.Standing = n.Standing && (!n.cutOff || name == leader)
		survey.Members = append(survey.Members, place.Member{Name: name, Profile: n.Profile, Reachable: reachable})
	}
	return survey
}

// turn returns when the turns at a free lease start, and how many come before this node's.
func (k *Keeper) turn() (start clock.Time, ahead int) {
	if !k.hasPeers() {
		return k.sight.freeAt, 0
	}
	line := place.Names(k.survey().Order())
	if i := slices.Index(line, k.sight.Heir); i > 0 {
		line = slices.Insert(slices.Delete(line, i, i+1), 0, k.sight.Heir)
	}
	if ahead = slices.Index(line, k.setup.Name); ahead < 0 {
		ahead = len(line)
	}
	return max(k.sight.freeAt, k.placement.measuredAt), ahead
}

// steer ends this node's term when another should lead.
func (k *Keeper) steer() {
	p, h := &k.placement, &k.holding
	if !k.hasPeers() || !k.holds() || k.seat.Hold().Ending != tenure.NoCause || !k.due(p.reviewAt) {
		return
	}
	p.reviewAt = k.now.Add(place.ReviewEvery)
	k.due(p.reviewAt)
	order := k.survey().Order()
	if place.Index(order, h.pin) < 0 {
		h.pin = ""
	}
	// While the server is in trouble, a lease that is given up may be taken by nobody.
	if move := p.mover.Consider(k.now, k.setup.Name, order); move.Reason != place.Stay && k.trouble() == nil {
		h.heir = move.To
		k.seat.Stop(k.now, tenure.CauseOf(move.Reason))
	}
}

// pin makes name the pinned member, or none, and reports whether that has taken effect.
func (k *Keeper) pin(name string) (done bool, err error) {
	if !k.holds() || k.seat.Hold().Ending != tenure.NoCause {
		return false, tenure.ErrNotLeader
	}
	if name != "" {
		if n, reachable := k.noteOf(name); reachable && n.cutOff {
			return false, fmt.Errorf("%s cannot use %v; its log says why", name, k.store)
		}
		if err := k.survey().CheckCandidate(name); err != nil {
			return false, err
		}
	}
	if k.holding.pin != name {
		k.holding.pin, k.placement.reviewAt = name, 0
	}
	return k.sight.Pin == name && cmp.Or(name, k.setup.Name) == k.setup.Name, nil
}
