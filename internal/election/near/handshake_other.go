//go:build !linux

package near

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// wsaRefused is what Windows reports in place of ECONNREFUSED.
const wsaRefused = syscall.Errno(10061)

// handshake times a whole connection, since only Linux lets a program hold back the last ACK.
func handshake(ctx context.Context, address netip.AddrPort) sample {
	began := time.Now()
	conn, err := (&net.Dialer{KeepAlive: -1}).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	rtt := max(time.Since(began), 1)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, wsaRefused):
		return sample{rtt: rtt}
	case err != nil:
		return sample{}
	}
	_ = conn.Close()
	return sample{rtt: rtt, connected: true}
}
