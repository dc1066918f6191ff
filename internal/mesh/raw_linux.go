package mesh

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"syscall"
	"time"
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
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) // or no packet seems to have waited
		})
	}
	return r
}

func (r rawSocket) usable() bool { return r.conn != nil }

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
func (r rawSocket) take(buffer []byte) (d datagram, ok bool) {
	r.control(func(fd uintptr) { d, ok = r.receive(fd, buffer) })
	return d, ok
}

// await reads the next packet. It does not keep take from reading meanwhile.
func (r rawSocket) await(buffer []byte) (d datagram, err error) {
	err = r.conn.Read(func(fd uintptr) (ok bool) {
		d, ok = r.receive(fd, buffer)
		return ok
	})
	return d, err
}

func (r rawSocket) receive(fd uintptr, buffer []byte) (d datagram, ok bool) {
	var a socketAddress
	var arrival struct {
		unix.Cmsghdr
		unix.Timespec
	}
	data := unix.Iovec{Base: &buffer[0]}
	data.SetLen(len(buffer))
	message := unix.Msghdr{
		Name: (*byte)(unsafe.Pointer(&a)), Namelen: uint32(unsafe.Sizeof(a)), Iov: &data, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&arrival)),
	}
	message.SetControllen(int(unsafe.Sizeof(arrival)))
	size, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&message)), unix.MSG_DONTWAIT)
	if errno != 0 {
		return datagram{}, errno != unix.EAGAIN // any other failure reads as an empty packet, which is dropped
	}
	ip := netip.AddrFrom16(a.Addr).Unmap()
	if r.ipv4 {
		ip = netip.AddrFrom4(*a.ipv4())
	} else if a.Scope_id != 0 {
		ip = ip.WithZone(zoneName(int(a.Scope_id)))
	}
	d = datagram{data: buffer[:size], from: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(a.port()))}
	if arrival.Level == unix.SOL_SOCKET && arrival.Type == unix.SCM_TIMESTAMPNS {
		// The stamp is of the wall clock. A step of that spoils one sample of a round trip.
		d.waited = max(0, time.Since(time.Unix(arrival.Unix())))
	}
	return d, true
}

var zoneNames sync.Map // by the interface's index

// zoneName spells a zone as package net does.
func zoneName(index int) string {
	if name, known := zoneNames.Load(index); known {
		return name.(string)
	}
	name := strconv.Itoa(index)
	if link, err := net.InterfaceByIndex(index); err == nil {
		name = link.Name
	}
	zoneNames.Store(index, name)
	return name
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
