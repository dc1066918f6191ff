package mesh

import (
	"net"

	"golang.org/x/sys/unix"
)

// backlogged reports whether the socket's send buffer is half full.
//
// Linux holds packets for a dead host on the local network while it asks for its hardware address,
// for seconds, and charges them to the socket. A few such hosts fill the buffer, which then blocks
// packets to live ones. So packets that are probably in vain are sent only while there is room.
func backlogged(conn net.PacketConn) (full bool) {
	udp, ok := conn.(*net.UDPConn)
	if !ok {
		return false
	}
	if raw, err := udp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only once closed
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
			full = err == nil && ready == 0
		})
	}
	return full
}
