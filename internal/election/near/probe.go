package near

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// A name is looked up more often than it is probed, and probed at once if it has moved.
	lookUpEvery = 3 * time.Second
	probeEvery  = 15 * time.Second
	// A first election waits only a little longer than this for the figures.
	handshakeTimeout = time.Second
	lookUpTimeout    = 2 * time.Second

	// A probe takes the least of a few handshakes with each address, since delay only ever adds.
	handshakes   = 3
	maxAddresses = 4

	// MySQL blocks a host after 100 connections in a row that end before a login. Handshakes are
	// abandoned before the server can accept them wherever that is possible. Beyond this many that
	// were not, each further probe with one doubles the time until the next.
	freeConnections = 9
	maxDoublings    = 24
)

// Watch measures the targets until ctx ends. It calls tell with the first figures, and after that
// only when they have [Changed].
func Watch(ctx context.Context, targets []Target, tell func([]*pb.RoundTrip)) {
	system := network{
		lookUp: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		handshake: handshake,
	}
	system.watch(ctx, targets, tell)
}

// network is the edge that tests replace.
type network struct {
	lookUp    func(ctx context.Context, host string) ([]netip.Addr, error)
	handshake func(ctx context.Context, address netip.AddrPort) sample
}

// sample is the outcome of one handshake.
type sample struct {
	rtt       time.Duration // 0 if nothing answered
	connected bool          // the server may have accepted the connection
}

func (n network) watch(ctx context.Context, targets []Target, tell func([]*pb.RoundTrip)) {
	probers := make([]prober, len(targets))
	var told []*pb.RoundTrip
	ticker := time.NewTicker(lookUpEvery)
	defer ticker.Stop()
	for {
		var all sync.WaitGroup
		measured := make([]*pb.RoundTrip, len(targets))
		for i, target := range targets {
			all.Go(func() {
				probers[i].step(ctx, n, target.Address)
				measured[i] = &pb.RoundTrip{To: target.Address, Duration: int64(probers[i].rtt), Weight: target.Weight}
			})
		}
		if all.Wait(); ctx.Err() == nil && (told == nil || Changed(told, measured)) {
			told = measured
			tell(measured)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// prober follows one target.
type prober struct {
	addresses []netip.AddrPort
	rtt       time.Duration // 0 while it is out of reach
	doubted   bool          // the last probe disagreed with rtt, so the next one decides
	wait      time.Duration // until the next probe

	connections, doublings int
}

// step is called every lookUpEvery.
func (p *prober) step(ctx context.Context, n network, address string) {
	addresses := n.resolve(ctx, address)
	// While the name server is down, the target is most likely where it was.
	moved := len(addresses) > 0 && !slices.Equal(addresses, p.addresses)
	if moved {
		p.addresses = addresses
	}
	if p.wait -= lookUpEvery; p.wait > 0 && !moved {
		return
	}
	rtt, connections := n.probe(ctx, p.addresses)
	if p.doubted = differs(p.rtt, rtt) && !p.doubted && !moved; !p.doubted {
		p.rtt = rtt
	}
	if p.connections += connections; connections > 0 && p.connections > freeConnections {
		p.doublings = min(p.doublings+1, maxDoublings)
	}
	// Silence from a new address counts at once, but it may be one lost packet, so it is checked soon too.
	if p.wait = probeEvery; p.doubted || moved && rtt == 0 {
		p.wait = lookUpEvery
	}
	p.wait <<= p.doublings
}

func (n network) resolve(ctx context.Context, address string) (addresses []netip.AddrPort) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	host, portText, _ := net.SplitHostPort(address) // Parse has checked both
	port, _ := strconv.ParseUint(portText, 10, 16)
	found, _ := n.lookUp(ctx, host) // the table shows a failure, as a target that is out of reach
	for _, ip := range found {
		addresses = append(addresses, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return addresses[:min(len(addresses), maxAddresses)]
}

// probe returns the least round trip to any of the addresses, or 0.
func (n network) probe(ctx context.Context, addresses []netip.AddrPort) (rtt time.Duration, connections int) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	samples := make([]sample, handshakes*len(addresses))
	var all sync.WaitGroup
	for i := range samples {
		all.Go(func() { samples[i] = n.handshake(ctx, addresses[i%len(addresses)]) })
	}
	all.Wait()
	for _, s := range samples {
		if s.rtt > 0 && (rtt == 0 || s.rtt < rtt) {
			rtt = s.rtt
		}
		if s.connected {
			connections++
		}
	}
	return rtt, connections
}
