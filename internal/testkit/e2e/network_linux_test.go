package e2e

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

func (c *cluster) listenUDP(address string) *net.UDPConn {
	c.Helper()
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	c.must(err)
	c.Cleanup(func() { _ = conn.Close() })
	return conn
}

func eachPacket(conn *net.UDPConn, handle func(packet []byte, from netip.AddrPort)) {
	buffer := make([]byte, 1<<16)
	for {
		size, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		handle(buffer[:size], from)
	}
}

// switchboard carries the nodes' packets, so that links can be cut. It holds each node's address
// in --peers, and the node listens on another.
type switchboard struct {
	c      *cluster
	access []string
	cuts   sync.Map
}

// startAllSwitched is startAll behind a switchboard. Only nodes can cross it, so calls go round.
func (c *cluster) startAllSwitched(script string, flags ...string) (*switchboard, term) {
	s := c.switched()
	for _, name := range c.names() {
		s.run(name, slices.Concat(flags, []string{"--", "./job", script})...)
	}
	return s, c.settled()
}

// switched puts a switchboard between the nodes that are started through it.
func (c *cluster) switched() *switchboard {
	s := &switchboard{c: c, access: c.access()}
	fronts, names := map[string]*net.UDPConn{}, map[string]string{}
	for name, address := range c.peers {
		fronts[name], names[c.address(name, 1)] = c.listenUDP(address), name
	}
	for to, front := range fronts {
		go eachPacket(front, func(packet []byte, source netip.AddrPort) {
			from, known := names[source.String()]
			if _, cut := s.cuts.Load(from + to); known && !cut {
				_, _ = fronts[from].WriteToUDPAddrPort(packet, netip.MustParseAddrPort(c.address(to, 1))) // as lossy as UDP
			}
		})
	}
	for name := range c.peers {
		c.peers[name] = c.address(name, 1)
	}
	return s
}

func (s *switchboard) run(name string, args ...string) {
	s.c.run(name, slices.Concat(s.access, []string{"--listen", s.c.address(name, 1)}, args)...)
}

func (s *switchboard) mend() { s.cuts.Clear() }

func (s *switchboard) cut(node string, from ...string) {
	for _, other := range from {
		s.cuts.Store(node+other, true)
		s.cuts.Store(other+node, true)
	}
}

// serveDNS answers the nodes' queries for a.test, b.test and so on, with what address gives.
func (c *cluster) serveDNS(address func(node string) string) {
	conn := c.listenUDP(c.subnet + "250:0")
	c.env, c.lookUp = append(c.env, "TEST_DNS="+conn.LocalAddr().String()), address
	go eachPacket(conn, func(packet []byte, from netip.AddrPort) {
		var message dnsmessage.Message
		if message.Unpack(packet) != nil || len(message.Questions) != 1 {
			return
		}
		question := message.Questions[0]
		message.Response, message.Authoritative = true, true
		if node, ours := strings.CutSuffix(question.Name.String(), ".test."); !ours {
			message.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: netip.MustParseAddrPort(address(node)).Addr().As4()},
			}}
		}
		if answer, err := message.Pack(); err == nil {
			_, _ = conn.WriteToUDPAddrPort(answer, from) // the resolver asks again
		}
	})
}
