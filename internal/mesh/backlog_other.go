//go:build !linux

package mesh

import "net"

// backlogged guards against a habit of Linux; see backlog_linux.go.
func backlogged(net.PacketConn) bool { return false }
