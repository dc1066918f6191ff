package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// EtcdBinaries returns the path list in CAUCUS_TEST_ETCD, or else the etcd on PATH.
func EtcdBinaries(t testing.TB) []string {
	t.Helper()
	return programs(t, "CAUCUS_TEST_ETCD", "etcd")
}

// EtcdOptions describes a cluster. The zero value is one member, in the clear and open to all.
type EtcdOptions struct {
	Binary       string // the default is the first of EtcdBinaries
	Members      int
	TLS          bool   // for clients, who must present Etcd.Certificate
	RootPassword string // turns authentication on
	Volatile     bool   // it never waits for the disk, so a busy one cannot stall it; do not restart it

	// Advertise, if set, gives the address at which the others reach a member that listens for
	// them on address. It is the place for a proxy.
	Advertise func(member int, address string) string
	// Extra, if set, gives a member further arguments and environment variables.
	Extra func(member int) (args, env []string)
}

// Etcd is a running cluster.
type Etcd struct {
	Members     []*EtcdMember
	Certificate *Certificate // nil without TLS

	t        testing.TB
	password string
}

// EtcdMember is one server of a cluster. Members are named m0, m1 and so on.
type EtcdMember struct {
	*Process
	Name     string
	Address  string // for clients, as host:port
	Endpoint string // the same as a URL
}

// StartEtcd starts a cluster, and waits until every member serves.
func StartEtcd(t testing.TB, options EtcdOptions) *Etcd {
	t.Helper()
	if options.Binary == "" {
		options.Binary = EtcdBinaries(t)[0]
	}
	e, scheme := &Etcd{t: t}, "http://"
	if options.TLS {
		e.Certificate, scheme = NewCertificate(t), "https://"
	}
	var listens, advertised, initial []string
	for i := range max(1, options.Members) {
		m := &EtcdMember{Name: fmt.Sprint("m", i), Address: FreeAddress(t)}
		m.Endpoint = scheme + m.Address
		peer := FreeAddress(t)
		listens = append(listens, "http://"+peer)
		if options.Advertise != nil {
			peer = options.Advertise(i, peer)
		}
		advertised, initial = append(advertised, "http://"+peer), append(initial, m.Name+"=http://"+peer)
		e.Members = append(e.Members, m)
	}
	for i, m := range e.Members {
		var args, env []string
		if options.Extra != nil {
			args, env = options.Extra(i)
		}
		if options.Volatile {
			args = append(args, "--unsafe-no-fsync")
		}
		if c := e.Certificate; c != nil {
			args = append(args, "--cert-file", c.CertFile, "--key-file", c.KeyFile, "--client-cert-auth", "--trusted-ca-file", c.CertFile)
		}
		m.Process = startProcess(t, append([]string{
			options.Binary, "--name", m.Name, "--data-dir", filepath.Join(t.TempDir(), "data"),
			"--listen-client-urls", m.Endpoint, "--advertise-client-urls", m.Endpoint,
			"--listen-peer-urls", listens[i], "--initial-advertise-peer-urls", advertised[i],
			"--initial-cluster", strings.Join(initial, ","), "--bcrypt-cost", "4",
		}, args...), env)
	}
	e.Await()
	if options.RootPassword != "" {
		e.enableAuth(options.RootPassword)
	}
	return e
}

// Endpoints lists the members' URLs.
func (e *Etcd) Endpoints() []string {
	var endpoints []string
	for _, m := range e.Members {
		endpoints = append(endpoints, m.Endpoint)
	}
	return endpoints
}

// Config reaches the given endpoints, or else all, as root if authentication is on.
func (e *Etcd) Config(endpoints ...string) clientv3.Config {
	if len(endpoints) == 0 {
		endpoints = e.Endpoints()
	}
	config := clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()}
	if e.Certificate != nil {
		config.TLS = e.Certificate.TLS.Clone()
	}
	if e.password != "" {
		config.Username, config.Password = "root", e.password
	}
	return config
}

// Client returns a client with that Config, which is closed when t ends.
func (e *Etcd) Client(t testing.TB, endpoints ...string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(e.Config(endpoints...))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Await waits until every member answers a read that needs a quorum.
func (e *Etcd) Await() {
	e.t.Helper()
	for _, m := range e.Members {
		m.await(func() error {
			ctx, cancel := context.WithTimeout(e.t.Context(), 3*time.Second)
			defer cancel()
			config := e.Config(m.Endpoint)
			config.Context = ctx
			client, err := clientv3.New(config)
			if err != nil {
				return err
			}
			defer client.Close()
			_, err = client.Get(ctx, "ready")
			return err
		})
	}
}

// Leader returns the index of etcd's own leader, once it has one. Every member must be running.
func (e *Etcd) Leader() int {
	e.t.Helper()
	leader, _ := e.leaderAndIDs()
	return leader
}

// MoveLeader makes a member etcd's own leader. Every member must be running.
func (e *Etcd) MoveLeader(to int) {
	e.t.Helper()
	e.Members[to].await(func() error {
		leader, ids := e.leaderAndIDs()
		client := e.Client(e.t, e.Members[leader].Endpoint)
		defer client.Close()
		ctx, cancel := context.WithTimeout(e.t.Context(), 3*time.Second)
		defer cancel()
		_, err := client.MoveLeader(ctx, ids[to])
		return err
	})
}

func (e *Etcd) leaderAndIDs() (leader int, ids []uint64) {
	e.t.Helper()
	client := e.Client(e.t)
	defer client.Close()
	e.Members[0].await(func() error {
		ctx, cancel := context.WithTimeout(e.t.Context(), 3*time.Second)
		defer cancel()
		leader, ids = -1, nil
		for i, m := range e.Members {
			status, err := client.Status(ctx, m.Endpoint)
			if err != nil {
				return err
			}
			if ids = append(ids, status.Header.MemberId); status.Leader == ids[i] {
				leader = i
			}
		}
		if leader < 0 {
			return errors.New("no member leads")
		}
		return nil
	})
	return leader, ids
}

// Metric sums one of the first member's metrics over its labels.
func (e *Etcd) Metric(t testing.TB, name string) (sum float64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startWithin)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.Members[0].Endpoint+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(t, err)
			sum += value
		}
	}
	return sum
}

func (e *Etcd) enableAuth(password string) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), startWithin)
	defer cancel()
	client := e.Client(e.t)
	_, err := client.UserAdd(ctx, "root", password)
	must(e.t, err)
	_, err = client.RoleAdd(ctx, "root")
	must(e.t, err)
	_, err = client.UserGrantRole(ctx, "root", "root")
	must(e.t, err)
	_, err = client.AuthEnable(ctx)
	must(e.t, err)
	e.password = password
	e.Await()
}
