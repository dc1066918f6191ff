package hosted

import (
	"slices"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/election/schedule"
)

// planner runs the scheduler on the table as it was last seen. A plan is written only on top of the
// table that it was made for, and is made afresh when another write gets in first.
type planner struct {
	scheduler *schedule.Scheduler // nil while another node plans
	planned   []*pb.Command
	planAt    clock.Time
	voting    *election.Table // see withVoters
	members   []string
	silent    []election.SessionID // as the last plan took them to be
}

func (p *planner) reset() {
	if p.planned, p.planAt, p.voting = nil, 0, nil; p.scheduler != nil {
		p.scheduler.TouchAll()
	}
}

func (t *tableRecord) plan() {
	m := t.m
	if !t.sound || t.trusted.Quarantine > 0 || t.session() == nil || t.leaving || !t.leases.plans() {
		t.planner = planner{}
		return
	}
	if t.scheduler == nil {
		t.scheduler = schedule.New(t.trusted.Epoch)
	}
	silent := slices.DeleteFunc(t.contents.SessionIDs(), func(id election.SessionID) bool { return !t.leases.silent(id) })
	if !slices.Equal(silent, t.silent) {
		t.planner.reset()
		t.silent = silent
	}
	if len(t.planned) > 0 || !m.due(t.planAt) {
		return
	}
	if t.voting == nil {
		t.voting, t.members = withVoters(t.contents)
	}
	t.planned, t.planAt = t.scheduler.Plan(schedule.Input{
		Now: m.now, Wall: m.wall, Table: t.voting, Members: t.members,
		Silent: func(id election.SessionID) bool { return slices.Contains(silent, id) },
	})
	if len(t.planned) == 0 {
		m.wake = min(m.wake, t.planAt)
	}
}

// withVoters returns a table for reading in which the nodes that measure each other are members, as the
// scheduler expects of voters. A peer that stands for nothing has no session, and is given one here,
// with the clients that the others say it has.
func withVoters(table *election.Table) (voting *election.Table, members []string) {
	clients := map[string]uint32{}
	for _, s := range table.Sessions {
		for _, trip := range s.Profile.GetMembers() {
			if trip.GetDuration() > 0 {
				members = append(members, s.Name, trip.GetTo())
			}
			if count := trip.GetWeight(); count >= 1 {
				clients[trip.To] = max(clients[trip.To], uint32(min(count, place.MaxClients)))
			}
		}
	}
	if members = slices.Compact(slices.Sorted(slices.Values(members))); len(members) == 0 {
		return table, nil
	}
	stored := table.Encode()
	for _, name := range members {
		present := false
		for _, s := range stored.Sessions {
			if s.Open.Name == name {
				s.Open.Member, present = true, true
			}
		}
		if !present {
			stored.Index++
			open := &pb.Open{Key: stored.Index, Name: name, Member: true, Profile: &pb.Profile{Healthy: true, Clients: clients[name]}}
			stored.Sessions = append(stored.Sessions, &pb.Session{Id: stored.Index, Open: open})
		}
	}
	return mustDecode(stored), members
}

// addPlans applies the plans, but ends no term for the sake of a successor that may be dead.
func (t *tableRecord) addPlans(d *draft) {
	for _, command := range t.planned {
		plan := command.GetPlan()
		if plan == nil || t != t.m.single.table {
			d.apply(command)
			continue
		}
		first := &pb.Plan{Election: plan.Election, AppendShards: plan.AppendShards, AppendSessions: plan.AppendSessions}
		moves := &pb.Plan{Election: plan.Election}
		for _, ask := range plan.Asks {
			if ask.Cause == pb.Cause_NONE {
				first.Asks = append(first.Asks, ask)
			} else {
				moves.Asks = append(moves.Asks, ask)
			}
		}
		if len(first.AppendShards)+len(first.Asks) > 0 {
			d.apply(&pb.Command{Kind: &pb.Command_Plan{Plan: first}})
		}
		if len(moves.Asks) > 0 && t.m.single.successorAlive(d) {
			d.apply(&pb.Command{Kind: &pb.Command_Plan{Plan: moves}})
		}
	}
}
