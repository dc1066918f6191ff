package near

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const ms = time.Millisecond

func TestParse(t *testing.T) {
	got, err := Parse("DB.internal:05432", "[2001:db8::7]:3306=2.5")
	if want := []Target{{"db.internal:5432", 1}, {"[2001:db8::7]:3306", 2.5}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for want, texts := range map[string][]string{
		"write HOST:PORT": {"", "db", ":5432", "2001:db8::7:5432", "postgres://db:5432", "a b:1", "a:1,b:2", strings.Repeat("x", 254) + ":1"},
		"the port":        {"db:", "db:0", "db:65536", "db:mysql", "db:-1"},
		"the weight":      {"db:1=", "db:1=0", "db:1=-1", "db:1=NaN", "db:1=Inf", "db:1=1e7", "db:1=2=3"},
	} {
		for _, text := range texts {
			if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want an error with %q", text, err, want)
			}
		}
	}
	if _, err := Parse("db:1", "DB:1=2"); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("a repeat: %v", err)
	}
	if _, err := Parse(make([]string, MaxTargets+1)...); err == nil || !strings.Contains(err.Error(), "limit of 16") {
		t.Errorf("too many: %v", err)
	}
}

func TestChanged(t *testing.T) {
	a, b := &pb.RoundTrip{To: "a", Duration: int64(100 * ms)}, &pb.RoundTrip{To: "b", Duration: int64(ms / 5)}
	for name, c := range map[string]struct {
		now  []*pb.RoundTrip
		want bool
	}{
		"another order":   {[]*pb.RoundTrip{b, a}, false},
		"under 5%":        {[]*pb.RoundTrip{{To: "a", Duration: int64(104 * ms)}, b}, false},
		"under 1 ms":      {[]*pb.RoundTrip{a, {To: "b", Duration: int64(ms)}}, false},
		"5%":              {[]*pb.RoundTrip{{To: "a", Duration: int64(95 * ms)}, b}, true},
		"out of reach":    {[]*pb.RoundTrip{a, {To: "b"}}, true},
		"relayed":         {[]*pb.RoundTrip{a, {To: "b", Duration: b.Duration, Relayed: true}}, true},
		"another name":    {[]*pb.RoundTrip{a, {To: "c", Duration: b.Duration}}, true},
		"one has dropped": {[]*pb.RoundTrip{a}, true},
	} {
		if got := Changed([]*pb.RoundTrip{a, b}, c.now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestARefusalIsAnAnswer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// The port that a connection comes from is ours, and nothing listens on it.
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	Watch(ctx, []Target{{listener.Addr().String(), 2}, {conn.LocalAddr().String(), 1}}, func(trips []*pb.RoundTrip) {
		if cancel(); trips[0].Duration <= 0 || trips[0].Weight != 2 || trips[1].Duration <= 0 {
			t.Errorf("got %v", trips)
		}
	})
}

// fakeNetwork has one name, whose address's last byte is its round trip in ms.
type fakeNetwork struct {
	sync.Mutex
	address    byte // 0 while the name server is down
	extra      func() time.Duration
	down       bool
	connects   bool
	handshakes int
	told       []time.Duration
}

// watch runs a prober on fake time. Between the calls of pass, the test may change the network.
func (f *fakeNetwork) watch(t *testing.T, test func(pass func(time.Duration))) {
	synctest.Test(t, func(t *testing.T) {
		n := network{lookUp: f.lookUp, handshake: f.handshake}
		f.Lock()
		defer f.Unlock()
		go n.watch(t.Context(), []Target{{"db.test:5432", 1}}, func(trips []*pb.RoundTrip) {
			f.Lock()
			defer f.Unlock()
			f.told = append(f.told, time.Duration(trips[0].Duration))
		})
		test(func(d time.Duration) {
			f.Unlock()
			time.Sleep(d)
			synctest.Wait()
			f.Lock()
		})
	})
}

func (f *fakeNetwork) lookUp(context.Context, string) ([]netip.Addr, error) {
	f.Lock()
	defer f.Unlock()
	if f.address == 0 {
		return nil, errors.New("no name server")
	}
	return []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, f.address})}, nil
}

func (f *fakeNetwork) handshake(_ context.Context, address netip.AddrPort) sample {
	f.Lock()
	defer f.Unlock()
	if f.handshakes++; f.down {
		return sample{}
	}
	s := sample{rtt: time.Duration(address.Addr().As4()[3]) * ms, connected: f.connects}
	if f.extra != nil {
		s.rtt += f.extra()
	}
	return s
}

func TestFollowsATargetThatMovesOrFails(t *testing.T) {
	f := &fakeNetwork{address: 80}
	f.watch(t, func(pass func(time.Duration)) {
		pass(time.Minute)
		f.address = 5
		pass(lookUpEvery)
		f.address = 0
		pass(time.Minute)
		f.down = true
		pass(probeEvery + lookUpEvery)
		f.down = false
		pass(probeEvery + lookUpEvery)
		if want := []time.Duration{80 * ms, 5 * ms, 0, 5 * ms}; !slices.Equal(f.told, want) {
			t.Errorf("told %v, want %v", f.told, want)
		}
	})
}

func TestALostFirstProbeIsSoonMadeGood(t *testing.T) {
	f := &fakeNetwork{address: 80, down: true}
	f.watch(t, func(pass func(time.Duration)) {
		pass(time.Second)
		f.down = false
		pass(2 * lookUpEvery)
		if want := []time.Duration{0, 80 * ms}; !slices.Equal(f.told, want) {
			t.Errorf("told %v, want %v", f.told, want)
		}
	})
}

func TestNoiseIsNotTold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f := &fakeNetwork{address: 40, extra: func() time.Duration {
		return time.Duration(random.IntN(10)/9)*200*ms + time.Duration(random.Int64N(int64(ms))) // one in ten is held up
	}}
	f.watch(t, func(pass func(time.Duration)) {
		pass(6 * time.Hour)
		if rate := float64(f.handshakes) / (6 * 60); len(f.told) != 1 || rate > 13 {
			t.Errorf("told %v, after %.1f handshakes a minute", f.told, rate)
		}
	})
}

func TestWholeConnectionsStayFarBelowMySQLsLimit(t *testing.T) {
	f := &fakeNetwork{address: 40, connects: true}
	var p prober
	for range 3 * 24 * time.Hour / lookUpEvery {
		p.step(t.Context(), network{f.lookUp, f.handshake}, "db.test:3306")
	}
	// Each doubling of the time adds one probe, so a lifetime would add no more than this.
	if most := f.handshakes + handshakes*(maxDoublings-p.doublings); f.handshakes > 60 || most >= 100 {
		t.Errorf("%d connections in three days, and %d in all", f.handshakes, most)
	}
}
