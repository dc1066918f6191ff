// Package mesh carries authenticated datagrams among a cluster's members.
package mesh

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/route"
)

// DefaultCluster names a cluster that was given no name.
const DefaultCluster = "caucus"

type Config struct {
	Cluster, Name, Listen string
	Peers                 map[string]string
	Secrets               []string
	Conn                  net.PacketConn
	Clock                 clock.Source
	Logger                *slog.Logger
	Receive               func(from string, payload []byte)
	Changed               func()
	Serve                 func(ctx context.Context, request []byte) []byte
}

var (
	ErrSecret    = errors.New("has another secret")
	ErrCluster   = errors.New("is in another cluster")
	ErrName      = errors.New("has another name")
	ErrDuplicate = errors.New("two live processes claim one name")
	ErrStranger  = errors.New("does not list this node")
	ErrLookup    = errors.New("cannot be looked up")
	ErrSilent    = errors.New("does not answer")
)

// Refused tells an answer that says no from silence.
func Refused(err error) bool { return false }

type Mesh struct{}

// Listen binds the port. No callback fires until Run.
func Listen(Config) (*Mesh, error) { return &Mesh{}, nil }

// Run starts the mesh in the background and returns.
func (m *Mesh) Run()                                              {}
func Start(Config) (*Mesh, error)                                 { return &Mesh{}, nil }
func (m *Mesh) Send(to string, payload []byte, reach route.Reach) {}
func (m *Mesh) Broadcast(payload []byte, reach route.Reach)       {}
func (m *Mesh) SetNote([]byte)                                    {}
func (m *Mesh) View() *route.View                                 { return nil }
func (m *Mesh) SetPeers(map[string]string)                        {}
func (m *Mesh) Troubles() map[string]error                        { return nil }
func (m *Mesh) Close() error                                      { return nil }
func Call(ctx context.Context, cluster string, secrets []string, addr string, request []byte) ([]byte, error) {
	return nil, ErrSilent
}
