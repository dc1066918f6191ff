package simulator

import (
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/clock"
)

// inject hands a process a message, past any filter, as soon as the present step has ended.
func (p *process) inject(from string, message *wire.Message) {
	payload, err := proto.Marshal(message)
	if err != nil {
		panic(err)
	}
	p.world.After(0, func() { p.do(func(now clock.Time) { p.node.Receive(now, from, payload) }) })
}

func (p *process) hear(silence *wire.Silence) {
	p.inject(p.host.Name, &wire.Message{Cluster: p.world.cluster, Kind: &wire.Message_Silence{Silence: silence}})
}
