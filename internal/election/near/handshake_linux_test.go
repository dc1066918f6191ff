package near

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

func TestMariaDBDoesNotBlockAHostThatProbesIt(t *testing.T) {
	t.Parallel()
	address := testserver.StartMariaDB(t)
	if address == "" {
		return
	}
	// blocked makes one whole connection, and reads the server's first packet.
	blocked := func() bool {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
			t.Fatal(err)
		}
		said, _ := io.ReadAll(conn)
		return strings.Contains(string(said), "is blocked because of many connection errors")
	}
	for range 1000 {
		if s := handshake(t.Context(), netip.MustParseAddrPort(address)); s.rtt == 0 {
			t.Fatal("the server did not answer")
		}
	}
	// Whole connections do get the host blocked, and nearly all of its allowance of 100 is left for them.
	allowed := 0
	for ; !blocked(); allowed++ {
		if allowed > 200 {
			t.Fatal("the server blocks nobody, so this test shows nothing")
		}
	}
	if allowed < 90 {
		t.Fatalf("after 1,000 probes, the host was blocked after %d more connections", allowed)
	}
}

func TestServerNeverSeesAProbe(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	admitted, accepted := 0, 0
	for range 50 {
		if handshake(t.Context(), listener.Addr().(*net.TCPAddr).AddrPort()).connected {
			admitted++
		}
	}
	for listener.SetDeadline(time.Now().Add(50*time.Millisecond)) == nil {
		conn, err := listener.Accept()
		if err != nil {
			break
		}
		accepted++
		_ = conn.Close()
	}
	if accepted > admitted || admitted > 25 {
		t.Fatalf("the server accepted %d of 50 probes, and the prober admits to %d", accepted, admitted)
	}
}
