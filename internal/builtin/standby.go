package builtin

import (
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
)

// bypass is the way to the members that takes none of the mesh's locks.
type bypass interface {
	Ask(question []byte)
	Answers(take func(answer []byte))
}

// standIn renews the lease while some goroutine that holds a lock is waiting for a processor.
func (b *Backend) standIn() {
	standby := b.node.Standby()
	if !standby.Needed(b.clock()) {
		return
	}
	granted := func(grant *wire.Grant) {
		if lease := standby.Granted(b.clock(), grant); lease != nil {
			b.listener.Renewed(lease)
		}
	}
	round := standby.Round(b.clock())
	if b.bypass == nil {
		// A solo node is its only voter and its only session. Its voter need not remember this
		// promise, since only a restart brings another session, and a restart assumes it.
		if r := round.GetRenew(); r != nil {
			granted(&wire.Grant{Key: r.Key, Sent: r.Sent, Length: r.Length, Electorate: &wire.Electorate{Voters: 1}})
		}
		return
	}
	if question, err := proto.Marshal(round); round != nil && err == nil {
		b.bypass.Ask(question)
	}
	b.bypass.Answers(func(answer []byte) {
		if message := new(wire.Message); proto.Unmarshal(answer, message) == nil {
			granted(message.GetGrant())
		}
	})
}
