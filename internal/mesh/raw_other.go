//go:build !linux

package mesh

import (
	"errors"
	"net"
	"net/netip"
)

// rawSocket does nothing here; see raw_linux.go.
type rawSocket struct{}

func newRawSocket(net.PacketConn) rawSocket        { return rawSocket{} }
func (rawSocket) send([]byte, netip.AddrPort) bool { return false }
func (rawSocket) usable() bool                     { return false }
func (rawSocket) take([]byte) (datagram, bool)     { return datagram{}, false }
func (rawSocket) await([]byte) (datagram, error)   { return datagram{}, errors.ErrUnsupported }
func (rawSocket) backlogged() bool                 { return false }
