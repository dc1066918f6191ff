package simulator

import (
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
)

const (
	// standInEvery is how often a busy program gives the standby a turn.
	standInEvery = 20 * time.Millisecond
	askerSuffix  = "?"
)

// Stall is a pause of the node alone, as when a goroutine is preempted under its lock. Its standby
// runs meanwhile.
func (h *Host) Stall(span time.Duration) {
	if p := h.process; p != nil && !p.paused {
		h.Pause(span)
		h.world.tracef("%s's standby runs", h.Name)
		p.stalled = true
		p.standIn()
	}
}

func (p *process) standIn() {
	if p.dead || !p.stalled {
		return
	}
	p.world.After(standInEvery, p.standIn)
	round := p.node.Standby().Round(p.now())
	if data, err := proto.Marshal(round); round != nil && err == nil {
		for _, name := range p.peers {
			if name != p.host.Name {
				p.world.transmit(packet{question, p.host, p.world.Host(name), p.id, data})
			}
		}
	}
}

// answerAsker reports whether an address is that of a standby.
func (p *process) answerAsker(to string, payload []byte) bool {
	asker, asked := strings.CutSuffix(to, askerSuffix)
	if name, _, _ := strings.Cut(strings.TrimPrefix(asker, "@"), ":"); asked {
		p.world.transmit(packet{answer, p.host, p.world.Host(name), asker, payload})
	}
	return asked
}

// standByFor reports whether the standby takes a packet, which the node then never sees.
func (p *process) standByFor(arrived packet) bool {
	standby := p.node.Standby()
	if !p.stalled || !standby.Needed(p.now()) {
		return false
	}
	if message := new(wire.Message); arrived.kind == answer && proto.Unmarshal(arrived.data, message) == nil {
		if lease := standby.Granted(p.now(), message.GetGrant()); lease != nil {
			p.world.Seen["lease prolonged"]++
			listener{p}.Renewed(lease)
		}
	}
	return true
}
