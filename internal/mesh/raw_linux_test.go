package mesh

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// Corking holds a datagram in the send buffer, as a dead neighbour does, and needs no privilege.
func TestAHalfFullSendBufferIsSeen(t *testing.T) {
	conn := loopback(t).(*net.UDPConn)
	raw, err := conn.SyscallConn()
	if err != nil || conn.SetWriteBuffer(32<<10) != nil {
		t.Fatal("cannot set up the socket", err)
	}
	cork := func(on int) {
		_ = raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_CORK, on) })
		if err != nil {
			t.Fatal(err)
		}
	}
	cork(1)
	if _, err := conn.WriteTo(make([]byte, 48<<10), conn.LocalAddr()); err != nil || !newRawSocket(conn).backlogged() {
		t.Fatal("not backlogged", err)
	}
	if newRawSocket(loopback(t)).backlogged() {
		t.Fatal("an idle socket is backlogged")
	}
}
