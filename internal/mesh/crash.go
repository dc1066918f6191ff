package mesh

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// A member looks at this many proofs a second, and drops the rest as junk. The burst has room for
// the crash of every client at once. A proof that is dropped costs only the wait for a lease.
const (
	crashProofRate  = 1000
	crashProofBurst = 2 * MaxClients
)

// SendCrashProof sends value to the members at addresses, whose Config.Crashed gets it. It uses a
// fresh socket and no secret, so that a guard can call it once the process it watched has died.
// Nothing is acknowledged, and a repeat is harmless.
func SendCrashProof(addresses []netip.AddrPort, value [32]byte) error {
	conn, err := net.ListenUDP("udp", nil)
	if err != nil {
		return fmt.Errorf("cannot open a UDP socket: %w", err)
	}
	defer conn.Close()
	return SendCrashProofOver(conn, addresses, value)
}

// SendCrashProofOver is SendCrashProof on a given socket. It tries every address, whatever fails.
func SendCrashProofOver(conn net.PacketConn, addresses []netip.AddrPort, value [32]byte) (failures error) {
	packet := append([]byte{packetCrashProof}, value[:]...)
	for _, addr := range addresses {
		_, err := conn.WriteTo(packet, net.UDPAddrFromAddrPort(addr))
		failures = errors.Join(failures, err)
	}
	return failures
}

func (m *Mesh) notice(packet []byte) {
	if len(packet) == 1+32 && packet[0] == packetCrashProof && m.crashProofs.Allow() {
		m.config.Crashed([32]byte(packet[1:]))
	}
}
