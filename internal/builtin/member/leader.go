package member

import (
	"fmt"
	"slices"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/membership"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/election/schedule"
)

// leaderState is what a member keeps while it leads the log.
type leaderState struct {
	scheduler *schedule.Scheduler
	planAt    clock.Time
	leaving   string
	version   uint64 // of the membership that the scheduler last saw

	changer *membership.Changer
	// Each of these waits until the log has applied its last proposal, so that it acts on the result.
	planned, changed, ordered uint64
}

func (l *leaderState) touch(election string, shard int) {
	l.scheduler.Touch(election, shard)
	l.planAt = 0
}

// lead does the work of the log's leader, and returns when there is more.
func (m *Member) lead(now clock.Time) (wake clock.Time) {
	if !m.log.Leading(now) {
		m.leader = nil
		return clock.Never
	}
	if m.leader == nil {
		m.leader = &leaderState{scheduler: schedule.New(m.log.State().Membership.Cluster), changer: membership.NewChanger(m.host)}
		m.config.Logger.Debug("this member leads the log")
	}
	next, wake := m.leader.changer.Tick(now, m.log.State().Membership, m.log.Commit())
	m.changeMembers(now, next)
	return min(wake, m.schedule(now))
}

func (m *Member) schedule(now clock.Time) (wake clock.Time) {
	l, current := m.leader, m.log.State().Membership
	if leaving := l.changer.Leaving(now); leaving != l.leaving || current.Version != l.version {
		l.leaving, l.version, l.planAt = leaving, current.Version, 0
		l.scheduler.TouchAll()
	}
	if m.table().Index < l.planned {
		return clock.Never
	}
	if now >= l.planAt {
		commands, planAt := l.scheduler.Plan(schedule.Input{
			Now: now, Wall: m.config.Wall(), Table: m.table(), Members: current.VoterNames(), Silent: m.Silent, Leaving: l.leaving,
		})
		l.planAt = planAt
		if len(commands) > 0 {
			l.planned = m.proposeAll(now, len(commands), func() {
				for _, command := range commands {
					m.propose(now, command)
				}
			})
		}
	}
	return l.planAt
}

// proposeAll makes count proposals, and returns the index that the log must apply to have them all.
func (m *Member) proposeAll(now clock.Time, count int, propose func()) (index uint64) {
	m.log.Tick(now)
	before := m.log.LastIndex()
	propose()
	if m.log.Tick(now); m.log.LastIndex() < before+uint64(count) {
		// Raft drops proposals while it hands over, or has too many. Try again in a moment.
		m.leader.scheduler.TouchAll()
		m.leader.planAt = now.Add(m.proposeAgain())
	}
	return m.log.LastIndex()
}

func (m *Member) changeMembers(now clock.Time, next *wire.Membership) {
	if next != nil && m.table().Index >= m.leader.changed {
		m.leader.changed = m.proposeAll(now, 1, func() { m.log.Propose(now, &wire.Change{Membership: next}) })
	}
}

func (m *Member) receiveAsLeader(now clock.Time, from string, message *wire.Message) {
	if m.leader == nil {
		return
	}
	switch kind := message.Kind.(type) {
	case *wire.Message_Progress:
		m.leader.changer.Hear(now, kind.Progress)
	case *wire.Message_Blank:
		if m.log.State().Membership.Named(from) != nil && kind.Blank.Id != 0 {
			m.leader.changer.Introduce(now, from, kind.Blank.Id)
		}
	}
}

// Do starts or continues an operator's order.
func (m *Member) Do(now clock.Time, order election.Order) (done bool, err error) {
	l := m.leader
	if l == nil {
		return false, election.ErrNotLeader
	}
	if m.table().Index < max(l.ordered, l.changed) {
		return false, nil
	}
	var next *wire.Membership
	switch order.Verb {
	case election.AddMember:
		next, done, err = l.changer.Add(now, m.log.State().Membership, order.Node, order.Address)
	case election.RemoveMember:
		next, done, err = m.remove(now, order.Node)
	default:
		command, done, err := m.table().Obey(order, m.Silent)
		if command != nil {
			l.ordered = m.proposeAll(now, 1, func() { m.propose(now, command) })
		}
		return done, err
	}
	m.changeMembers(now, next)
	return done, err
}

func (m *Member) remove(now clock.Time, name string) (next *wire.Membership, done bool, err error) {
	table, live := m.table(), m.host.Reachable(name)
	if live && m.log.State().Membership.Named(name) != nil {
		if sole := soleCandidacy(table, name); sole != "" {
			return nil, false, fmt.Errorf("%s is the only candidate in election %s; stop it, or start another candidate, first", name, sole)
		}
	}
	next, done, err = m.leader.changer.Remove(now, m.log.State().Membership, name, !live || !table.HasClaims(name))
	if next != nil && name == m.config.Name {
		m.handOver() // the next leader removes this one, when the order is repeated
		return nil, false, nil
	}
	return next, done, err
}

// soleCandidacy names an election that would have no leader without the named member, or "".
func soleCandidacy(table *election.Table, name string) string {
	for _, id := range table.SessionIDs() {
		if s := table.Sessions[id]; s.Member && s.Name == name && !s.Expelled {
			var sole []string
			for _, e := range s.Elections {
				if len(e.Candidates) == 1 {
					sole = append(sole, e.Name)
				}
			}
			if len(sole) > 0 {
				return slices.Min(sole)
			}
		}
	}
	return ""
}
