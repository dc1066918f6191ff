package tenure

import (
	"time"

	"github.com/caucus/caucus/internal/mesh/route"
)

// Network is how a keeper reaches its peers. No method blocks or calls the keeper.
type Network interface {
	Send(to string, payload []byte, reach route.Reach)
	Broadcast(payload []byte, reach route.Reach)
	SetNote(note []byte)
	SetPeers(addresses map[string]string)
	View() *route.View
}

// Alone returns the network of a node that has no peers.
func Alone(name string) Network {
	return alone{&route.View{Names: []string{name}, RTT: [][]time.Duration{{0}}, Notes: [][]byte{nil}, Reachable: []bool{true}}}
}

type alone struct{ view *route.View }

func (alone) Send(string, []byte, route.Reach) {}
func (alone) Broadcast([]byte, route.Reach)    {}
func (alone) SetNote([]byte)                   {}
func (alone) SetPeers(map[string]string)       {}
func (a alone) View() *route.View              { return a.view }
