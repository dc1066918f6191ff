package testserver

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy passes TCP connections on to a server, and can hold their bytes back, as a dead link does.
// What was held is delivered afterwards, so requests arrive long after their senders gave up.
type Proxy struct {
	Address string
	// Close hangs up and takes no more connections, which is all that a server sees of a crash.
	Close func()

	requests, answers valve
	silences          atomic.Int64
}

// NewProxy starts a proxy, which is closed when the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &Proxy{Address: listener.Addr().String()}
	var (
		running sync.WaitGroup
		closed  = make(chan struct{})
	)
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(client, target, closed) })
		}
	})
	p.Close = sync.OnceFunc(func() {
		_ = listener.Close()
		close(closed)
		p.Heal()
		running.Wait()
	})
	t.Cleanup(p.Close)
	return p
}

// Cut holds back both directions.
func (p *Proxy) Cut() {
	p.requests.set(true)
	p.answers.set(true)
}

// HoldAnswers lets requests through, and holds back the server's answers.
func (p *Proxy) HoldAnswers() { p.answers.set(true) }

// Silence loses all that the present connections carry from now on, as a firewall does that has
// forgotten them. New connections work.
func (p *Proxy) Silence() { p.silences.Add(1) }

// Heal lets everything through again.
func (p *Proxy) Heal() {
	p.requests.set(false)
	p.answers.set(false)
}

func (p *Proxy) serve(client net.Conn, target string, closed <-chan struct{}) {
	defer client.Close()
	silences := p.silences.Load()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{}, 2)
	silent := func() bool { return p.silences.Load() != silences }
	pump := func(to, from net.Conn, v *valve) {
		_, _ = io.Copy(valved{to, v, silent}, from) // either end may hang up
		if !silent() {
			ended <- struct{}{}
		}
	}
	go pump(server, client, &p.requests)
	go pump(client, server, &p.answers)
	select {
	case <-ended:
	case <-closed:
	}
}

type valve struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
}

func (v *valve) set(shut bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if shut && v.opened == nil {
		v.opened = make(chan struct{})
	} else if !shut && v.opened != nil {
		close(v.opened)
		v.opened = nil
	}
}

type valved struct {
	to io.Writer
	*valve
	silent func() bool
}

func (w valved) Write(data []byte) (int, error) {
	w.mu.Lock()
	opened := w.opened
	w.mu.Unlock()
	if opened != nil {
		<-opened
	}
	if w.silent() {
		return len(data), nil
	}
	return w.to.Write(data)
}
