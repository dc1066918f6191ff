package mesh

import (
	"net"
	"net/netip"
	"testing"
	"time"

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

func TestRawSocketsAgreeWithPackageNet(t *testing.T) {
	for _, try := range []struct{ listen, ip string }{{"127.0.0.1:0", "127.0.0.1"}, {":0", "127.0.0.1"}, {"[::1]:0", "::1"}} {
		t.Run(try.listen, func(t *testing.T) {
			conn, err := bind(t.Context(), try.listen)
			if err != nil {
				t.Skip("this host lacks the address: ", err)
			}
			defer conn.Close()
			raw, buffer := newRawSocket(conn), make([]byte, maxDatagram)
			self := netip.AddrPortFrom(netip.MustParseAddr(try.ip), addrPort(conn.LocalAddr()).Port())
			if _, ok := raw.take(buffer); ok || !raw.send([]byte("first"), self) || !raw.send([]byte("second"), self) {
				t.Fatal("took from an empty socket, or did not send")
			}
			if size, from, err := conn.ReadFrom(buffer); err != nil || string(buffer[:size]) != "first" || addrPort(from) != self {
				t.Fatalf("read %q from %v, %v", buffer[:size], from, err)
			}
			await(t, time.Minute, "taken", func() bool {
				d, ok := raw.take(buffer)
				return ok && string(d.data) == "second" && d.from == self
			})
		})
	}
}

func TestAPacketTellsHowLongItWaited(t *testing.T) {
	const wait = 20 * ms
	conn := loopback(t)
	raw, buffer := newRawSocket(conn), make([]byte, maxDatagram)
	await(t, time.Minute, "stamped on arrival", func() bool { // Linux takes a moment to turn that on
		sent := time.Now()
		raw.send([]byte("late"), addrPort(conn.LocalAddr()))
		time.Sleep(wait)
		d, err := raw.await(buffer)
		return err == nil && d.waited >= wait && d.waited <= time.Since(sent)
	})
}
