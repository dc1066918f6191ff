// Package route measures the links among a cluster's nodes and carries messages around dead ones.
package route

import "github.com/caucus/caucus/internal/clock"

type Output interface {
	Transmit(neighbour string, packet []byte)
	Deliver(from string, payload []byte)
}

type Reach uint8

const (
	Shortest Reach = iota
	Flood
)

type Router struct{}

func New(name string, seed uint64, out Output) *Router                        { return &Router{} }
func (r *Router) SetPeers(now clock.Time, names []string)                     {}
func (r *Router) Receive(now clock.Time, neighbour string, packet []byte)     {}
func (r *Router) Send(now clock.Time, to string, payload []byte, reach Reach) {}
func (r *Router) Broadcast(now clock.Time, payload []byte, reach Reach)       {}
func (r *Router) SetNote(now clock.Time, note []byte)                         {}
func (r *Router) Tick(now clock.Time) (next clock.Time)                       { return clock.Never }
func (r *Router) Version() uint64                                             { return 0 }
func (r *Router) View() *View                                                 { return nil }
