//go:build linux

package steer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/part"
)

const (
	callTimeout = 10 * time.Second
	// warmUp writes are not timed: a new leader first has to find out how far each follower is.
	warmUp = 5
)

// etcdCluster is one etcd member at its defaults in each node of a network, with a client beside it.
type etcdCluster struct {
	net     *netlab.Net
	names   []string
	servers []*exec.Cmd
	clients []*clientv3.Client
	ids     []uint64
}

func clientURL(i int) string { return "http://" + netip.AddrPortFrom(netlab.Addr(i), 2379).String() }

func peerURL(i int) string { return "http://" + netip.AddrPortFrom(netlab.Addr(i), 2380).String() }

func startEtcd(ctx context.Context, matrix netlab.Matrix, program, dir string) (*etcdCluster, error) {
	network, err := netlab.New(matrix, 1)
	if err != nil {
		return nil, err
	}
	c := &etcdCluster{net: network, names: matrix.Names, ids: make([]uint64, matrix.Len())}
	for i := 0; i < matrix.Len() && err == nil; i++ {
		err = c.startMember(i, program, dir)
	}
	if err == nil {
		_, err = c.leader(ctx)
	}
	if err != nil {
		c.stop()
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	return c, nil
}

func (c *etcdCluster) startMember(i int, program, dir string) error {
	var initial []string
	for j, name := range c.names {
		initial = append(initial, name+"="+peerURL(j))
	}
	server := exec.Command(program, "--name", c.names[i], "--data-dir", filepath.Join(dir, c.names[i]),
		"--listen-client-urls", clientURL(i), "--advertise-client-urls", clientURL(i),
		"--listen-peer-urls", peerURL(i), "--initial-advertise-peer-urls", peerURL(i),
		"--initial-cluster", strings.Join(initial, ","))
	server.Env, server.SysProcAttr = []string{}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := c.net.Do(i, server.Start); err != nil {
		return err
	}
	c.servers = append(c.servers, server)

	dial := grpc.WithContextDialer(func(ctx context.Context, address string) (conn net.Conn, err error) {
		err = c.net.Do(i, func() error {
			conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
			return err
		})
		return conn, err
	})
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{clientURL(i)}, DialOptions: []grpc.DialOption{dial}, Logger: zap.NewNop()})
	if err == nil {
		c.clients = append(c.clients, client)
	}
	return err
}

func (c *etcdCluster) stop() {
	for _, client := range c.clients {
		_ = client.Close()
	}
	part.Stop(c.servers...)
	_ = c.net.Close()
}

// leader asks every member for its status, and returns the one that leads.
func (c *etcdCluster) leader(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	leader := -1
	for i, client := range c.clients {
		status, err := client.Status(ctx, clientURL(i))
		if err != nil {
			return 0, fmt.Errorf("status of %s: %w", c.names[i], err)
		}
		c.ids[i] = status.Header.MemberId
		if status.Leader == c.ids[i] {
			leader = i
		}
	}
	if leader < 0 {
		return 0, errors.New("no member leads")
	}
	return leader, nil
}

// medianUnder makes a member the leader, and times writes there.
func (c *etcdCluster) medianUnder(ctx context.Context, member, writes int) (time.Duration, error) {
	leader, err := c.leader(ctx)
	if err != nil {
		return 0, err
	}
	moving, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := c.clients[leader].MoveLeader(moving, c.ids[member]); err != nil {
		return 0, fmt.Errorf("move the leader to %s: %w", c.names[member], err)
	}
	return c.medianWrite(ctx, member, writes)
}

// medianWrite times writes at the leader, one after another.
func (c *etcdCluster) medianWrite(ctx context.Context, leader, writes int) (time.Duration, error) {
	var times []time.Duration
	for range warmUp + writes {
		writing, cancel := context.WithTimeout(ctx, callTimeout)
		began := time.Now()
		_, err := c.clients[leader].Put(writing, "key", "value")
		times = append(times, time.Since(began))
		cancel()
		if err != nil {
			return 0, fmt.Errorf("write at %s: %w", c.names[leader], err)
		}
	}
	if still, err := c.leader(ctx); err != nil || still != leader {
		return 0, errors.Join(err, fmt.Errorf("%s did not lead throughout; is the machine overloaded?", c.names[leader]))
	}
	return slices.Sorted(slices.Values(times[warmUp:]))[writes/2], nil
}
