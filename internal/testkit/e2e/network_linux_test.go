package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/caucus/caucus/internal/job/cpu"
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
	orders io.Writer // to its process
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
	cmd := c.command(c.Context(), "switchboard")
	cmd.Path, cmd.Args[0], cmd.Stderr = c.path("helper"), "helper", os.Stderr
	for name, address := range c.peers {
		front, err := c.listenUDP(address).File()
		c.must(err)
		defer front.Close()
		c.peers[name] = c.address(name, 1)
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, name+"="+c.peers[name]), append(cmd.ExtraFiles, front)
	}
	var err error
	s.orders, err = cmd.StdinPipe()
	c.must(err)
	c.must(cmd.Start())
	c.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	return s
}

// carryPackets is the switchboard's process, which runs ahead of other work as the nodes do. Each argument
// is a NAME=ADDRESS, and comes with the socket that stands for that node. Each line of input is a link to cut, or "mend".
func carryPackets(args []string) error {
	cpu.Prefer()
	var cuts sync.Map
	fronts, names := map[string]*net.UDPConn{}, map[netip.AddrPort]string{}
	for i, arg := range args {
		name, address, _ := strings.Cut(arg, "=")
		front, err := net.FilePacketConn(os.NewFile(uintptr(3+i), name))
		if err != nil {
			return err
		}
		fronts[name], names[netip.MustParseAddrPort(address)] = front.(*net.UDPConn), name
	}
	for address, to := range names {
		go eachPacket(fronts[to], func(packet []byte, source netip.AddrPort) {
			from, known := names[source]
			if _, cut := cuts.Load(from + to); known && !cut {
				_, _ = fronts[from].WriteToUDPAddrPort(packet, address) // as lossy as UDP
			}
		})
	}
	orders := bufio.NewScanner(os.Stdin)
	for orders.Scan() {
		if order := orders.Text(); order == "mend" {
			cuts.Clear()
		} else {
			cuts.Store(order, true)
		}
	}
	return orders.Err()
}

func (s *switchboard) run(name string, args ...string) {
	s.c.run(name, slices.Concat(s.access, []string{"--listen", s.c.address(name, 1)}, args)...)
}

func (s *switchboard) order(lines ...string) {
	_, err := fmt.Fprintln(s.orders, strings.Join(lines, "\n"))
	s.c.must(err)
}

func (s *switchboard) mend() { s.order("mend") }

func (s *switchboard) cut(node string, from ...string) {
	for _, other := range from {
		s.order(node+other, other+node)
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
