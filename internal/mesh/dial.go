package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	// A dial that nothing answers gives up early, before QUIC's back-off leaves long gaps.
	dialSilence = 1500 * time.Millisecond
	connSilence = 6 * time.Second
	// TLS alerts, from RFC 8446, section 6.
	alertBadCertificate        = 42
	alertNoApplicationProtocol = 120
)

func quicConfig() *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout:    connSilence,
		MaxIdleTimeout:          connSilence,
		KeepAlivePeriod:         time.Second,
		InitialPacketSize:       1200, // or tunnels with a small MTU never connect
		DisablePathMTUDiscovery: true,
		MaxIncomingStreams:      1,
		MaxIncomingUniStreams:   -1,
	}
}

// dial tries the targets, which addr stands for, in turn until a holder of the secret answers.
func (s *socket) dial(ctx context.Context, addr string, targets []netip.AddrPort, patience time.Duration) (*quic.Conn, error) {
	var failure error
	for _, target := range targets {
		conn, err := s.dialOne(ctx, target, patience)
		if err == nil {
			return conn, nil
		}
		failure = moreTelling(failure, explain(addr, err))
	}
	if local := addrPort(s.conn.LocalAddr()).Addr(); local.IsLoopback() && !targets[0].Addr().IsLoopback() && !Refused(failure) {
		failure = fmt.Errorf("%s %w, as this node listens on %s alone; name a reachable address with --listen", addr, ErrSilent, local)
	}
	return nil, failure
}

var errFirstProtocol = errors.New(firstProtocol)

// dialOne gives up if nothing at all comes from target within patience.
func (s *socket) dialOne(ctx context.Context, target netip.AddrPort, patience time.Duration) (*quic.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.gate.know(target, addressAwaited)
	defer time.AfterFunc(patience, func() {
		if s.gate.awaits(target) {
			cancel()
		}
	}).Stop()
	to := net.UDPAddrFromAddrPort(target)
	_, _ = s.quic.Conn.WriteTo(s.identity.knocks[0], to) // the dial reports any failure
	conn, err := s.quic.Dial(ctx, to, s.identity.dialTLS, quicConfig())
	if err == nil && conn.ConnectionState().TLS.NegotiatedProtocol == firstProtocol {
		hangUp(conn)
		return nil, errFirstProtocol
	}
	return conn, err
}

// resolve returns the addresses that this socket can reach, IPv4 first, as binding prefers it.
func (s *socket) resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	ips, port, err := s.lookUp(ctx, addr)
	if err != nil {
		return nil, fmt.Errorf("%s %w (%s); check its spelling and DNS", addr, ErrLookup, err.Error())
	}
	slices.SortFunc(ips, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) })
	local := addrPort(s.conn.LocalAddr()).Addr()
	var targets []netip.AddrPort
	for _, ip := range ips {
		if ip = ip.Unmap(); local == netip.IPv6Unspecified() || local.Is4() == ip.Is4() {
			targets = append(targets, netip.AddrPortFrom(ip, port))
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("%s %w in the IP version of %s; listen on both with --listen :PORT", addr, ErrLookup, local)
	}
	return slices.Compact(targets), nil
}

func (s *socket) lookUp(ctx context.Context, addr string) ([]netip.Addr, uint16, error) {
	if literal, err := netip.ParseAddrPort(addr); err == nil {
		return []netip.Addr{literal.Addr()}, literal.Port(), nil
	}
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, 0, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, 0, err
	}
	ips, err := s.lookUpHost(ctx, "ip", host)
	return ips, uint16(port), err
}

// explain turns a failed connection into its cause and the way out.
func explain(addr string, err error) error {
	const firstAlertCode = 0x100 // RFC 9001, section 4.8
	var code quic.TransportErrorCode
	if transport, ok := errors.AsType[*quic.TransportError](err); ok {
		code = transport.ErrorCode
	}
	switch {
	case errors.Is(err, errFirstProtocol):
		return fmt.Errorf("%s %w, %s, which is that of an older Caucus; this one speaks %s, so stop all members, upgrade them, and start them again",
			addr, ErrVersion, firstProtocol, protocol)
	case errors.Is(err, errTooLong):
		return fmt.Errorf("%s %w", addr, err)
	case code == quic.ConnectionRefused:
		return fmt.Errorf("%s %w", addr, errLater)
	case code == firstAlertCode+alertBadCertificate:
		return fmt.Errorf("%s %w; each side's secret file must hold the other's first line", addr, ErrSecret)
	case code == firstAlertCode+alertNoApplicationProtocol:
		return fmt.Errorf("%s %w than %s; check the port, and run compatible versions of Caucus", addr, ErrVersion, protocol)
	default:
		return fmt.Errorf("%s %w; check that it is running, and that UDP passes both ways", addr, ErrSilent)
	}
}
