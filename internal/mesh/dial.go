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
	// Each of a name's addresses is dialled this long before the next, as in RFC 8305.
	targetHeadStart = 250 * time.Millisecond
	connSilence     = 6 * time.Second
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

// dial tries the targets, which addr stands for, until a holder of the secret answers.
func (s *socket) dial(ctx context.Context, addr string, targets []netip.AddrPort, patience time.Duration) (*quic.Conn, error) {
	conn, failure := race(ctx, len(targets), targetHeadStart, func(ctx context.Context, i int) (*quic.Conn, error) {
		conn, err := s.dialOne(ctx, targets[i], patience)
		if err != nil {
			return nil, explain(addr, err)
		}
		return conn, nil
	})
	if failure == nil {
		return conn, nil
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
	s.knock(target)
	conn, err := s.quic.Dial(ctx, net.UDPAddrFromAddrPort(target), s.identity.dialTLS, quicConfig())
	if err == nil && conn.ConnectionState().TLS.NegotiatedProtocol == firstProtocol {
		hangUp(conn)
		return nil, errFirstProtocol
	}
	return conn, err
}

// knock earns a place in the target's queue, and asks it for a sign of life that costs it nothing.
func (s *socket) knock(target netip.AddrPort) {
	if !s.raw.backlogged() {
		s.write(s.identity.knocks[0], target)
	}
}

// race starts each of n attempts once the one before has failed or had its head start. It returns
// the first connection, or else the most telling failure.
func race(ctx context.Context, n int, headStart time.Duration, attempt func(ctx context.Context, i int) (*quic.Conn, error)) (winner *quic.Conn, failure error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn *quic.Conn
		err  error
	}
	results, next := make(chan result), time.NewTimer(0)
	defer next.Stop()
	for started, ended := 0, 0; ended < n; {
		select {
		case <-next.C:
			if i := started; i < n {
				go func() {
					conn, err := attempt(ctx, i)
					results <- result{conn, err}
				}()
				started++
				next.Reset(headStart)
			}
		case r := <-results:
			switch ended++; {
			case r.err != nil:
				failure = moreTelling(failure, r.err)
				next.Reset(0)
			case winner != nil:
				hangUp(r.conn)
			default:
				winner, n = r.conn, started
				cancel()
			}
		}
	}
	if winner != nil {
		return winner, nil
	}
	return nil, failure
}

// resolve returns the addresses that this socket can reach, IPv4 first, as binding prefers it.
func (s *socket) resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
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
		return fmt.Errorf("%s %w", addr, errBusy)
	case code == firstAlertCode+alertBadCertificate:
		return fmt.Errorf("%s %w; each side's secret file must hold the other's first line", addr, ErrSecret)
	case code == firstAlertCode+alertNoApplicationProtocol:
		return fmt.Errorf("%s %w than %s; check the port, and run compatible versions of Caucus", addr, ErrVersion, protocol)
	default:
		return silentError(addr)
	}
}

func silentError(addr string) error {
	return fmt.Errorf("%s %w; check that it is running, and that UDP passes both ways", addr, ErrSilent)
}
