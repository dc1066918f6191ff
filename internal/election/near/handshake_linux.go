package near

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ackDelay is a safe part of the 200 ms for which Linux holds back the handshake's last packet.
const ackDelay = 100 * time.Millisecond

// handshake times a SYN and its answer, and then resets the connection in place of the last ACK.
// The server's kernel forgets it, so the server never sees a connection. That needs no privilege.
func handshake(ctx context.Context, address netip.AddrPort) sample {
	dialer := net.Dialer{KeepAlive: -1, Control: func(_, _ string, socket syscall.RawConn) error {
		var set error
		err := socket.Control(func(fd uintptr) {
			set = errors.Join(
				unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 0),
				unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
			)
		})
		return errors.Join(err, set)
	}}
	began := time.Now()
	conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	rtt := max(time.Since(began), 1)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return sample{rtt: rtt}
	case err != nil:
		return sample{}
	}
	// The kernel's own figure leaves out the time that this goroutine waited for a processor.
	if socket, err := conn.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Rtt > 0 {
				rtt = min(rtt, time.Duration(info.Rtt)*time.Microsecond)
			}
		})
	}
	_ = conn.Close()
	return sample{rtt: rtt, connected: time.Since(began)-rtt > ackDelay}
}
