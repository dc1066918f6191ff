package mesh

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawSocket uses a UDP socket through system calls that never block, and that the scheduler is not
// told of. Package net's take a lock, and may cost the caller its processor. In a busy program
// either can mean a wait of many seconds, with the mesh's own lock held.
type rawSocket struct {
	conn syscall.RawConn // nil unless it is a real socket
	ipv4 bool
}

func newRawSocket(conn net.PacketConn) (r rawSocket) {
	if udp, ok := conn.(*net.UDPConn); ok {
		r.conn, _ = udp.SyscallConn() // fails only for a nil socket
		r.control(func(fd uintptr) {
			family, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DOMAIN)
			r.ipv4 = family == unix.AF_INET
		})
	}
	return r
}

// control does nothing if the socket is not real, or is closed.
func (r rawSocket) control(call func(fd uintptr)) {
	if r.conn != nil {
		_ = r.conn.Control(call)
	}
}

// socketAddress has room for either family. The port is at the same place in both.
type socketAddress struct{ unix.RawSockaddrInet6 }

func (a *socketAddress) ipv4() *[4]byte { return &(*unix.RawSockaddrInet4)(unsafe.Pointer(a)).Addr }
func (a *socketAddress) port() []byte   { return (*[2]byte)(unsafe.Pointer(&a.Port))[:] }

// send reports whether it dealt with the packet, which it drops if the send buffer is full. It
// leaves zones, which name an interface, to package net.
func (r rawSocket) send(packet []byte, to netip.AddrPort) bool {
	if r.conn == nil || to.Addr().Zone() != "" || r.ipv4 && !to.Addr().Is4() {
		return false
	}
	r.control(func(fd uintptr) {
		var a socketAddress
		if binary.BigEndian.PutUint16(a.port(), to.Port()); r.ipv4 {
			a.Family, *a.ipv4() = unix.AF_INET, to.Addr().As4()
		} else {
			a.Family, a.Addr = unix.AF_INET6, to.Addr().As16()
		}
		_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&packet[0])), uintptr(len(packet)),
			unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&a)), unsafe.Sizeof(a))
	})
	return true
}

// take reads a packet, if one is waiting.
func (r rawSocket) take(buffer []byte) (size int, from netip.AddrPort, ok bool) {
	r.control(func(fd uintptr) {
		var a socketAddress
		length := uint32(unsafe.Sizeof(a))
		n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)),
			unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&a)), uintptr(unsafe.Pointer(&length)))
		ip := netip.AddrFrom16(a.Addr).Unmap()
		if r.ipv4 {
			ip = netip.AddrFrom4(*a.ipv4())
		} else if a.Scope_id != 0 {
			ip = ip.WithZone(strconv.Itoa(int(a.Scope_id)))
		}
		size, from, ok = int(n), netip.AddrPortFrom(ip, binary.BigEndian.Uint16(a.port())), errno == 0
	})
	return size, from, ok
}

// backlogged reports whether the socket's send buffer is half full.
//
// Linux holds packets for a dead host on the local network while it asks for its hardware address,
// for seconds, and charges them to the socket. A few such hosts fill the buffer, which then blocks
// packets to live ones. So packets that are probably in vain are sent only while there is room.
func (r rawSocket) backlogged() (full bool) {
	r.control(func(fd uintptr) {
		wanted, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT}, unix.Timespec{}
		ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&wanted)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
		full = errno == 0 && ready == 0
	})
	return full
}
