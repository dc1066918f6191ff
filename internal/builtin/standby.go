package builtin

import (
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
)

// bypass is the way to the members that takes none of the mesh's locks.
type bypass interface {
	Ask(question []byte, take func(answer []byte))
	ReadAnswers()
}

// standIn renews the lease while some goroutine that holds a lock is waiting for a processor.
func (b *Backend) standIn() {
	standby := b.node.Standby()
	if b.bypass != nil && standby.Needed(b.clock()) {
		b.bypass.ReadAnswers()
	}
	round := standby.Round(b.clock())
	question, err := proto.Marshal(round)
	switch {
	case round == nil || err != nil:
	case b.bypass != nil:
		b.bypass.Ask(question, b.takeAnswer)
	default:
		// A solo node is its own majority. Its voter hears this round before it does anything else, and
		// a restart assumes it.
		b.soloRound.Store(&question)
		r := round.GetRenew()
		b.takeGrant(&wire.Grant{Key: r.Key, Sent: r.Sent, Length: r.Length, Electorate: &wire.Electorate{Voters: 1}})
	}
}

func (b *Backend) takeAnswer(answer []byte) {
	if message := new(wire.Message); proto.Unmarshal(answer, message) == nil {
		b.takeGrant(message.GetGrant())
	}
}

func (b *Backend) takeGrant(grant *wire.Grant) {
	if lease := b.node.Standby().Granted(b.clock(), grant); lease != nil {
		b.listener.Renewed(lease)
	}
}
