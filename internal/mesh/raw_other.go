//go:build !linux

package mesh

import (
	"net"
	"net/netip"
)

// rawSocket does nothing here; see raw_linux.go.
type rawSocket struct{}

func newRawSocket(net.PacketConn) rawSocket               { return rawSocket{} }
func (rawSocket) send([]byte, netip.AddrPort) bool        { return false }
func (rawSocket) take([]byte) (int, netip.AddrPort, bool) { return 0, netip.AddrPort{}, false }
func (rawSocket) backlogged() bool                        { return false }
