package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/steer"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

const sitesApart = 20 * time.Millisecond

type steered struct {
	Time                    time.Time
	Action                  steer.Action
	Leader, From, To, Basis string
	Before                  float64 `json:"before_rtt_ms"`
	After                   float64 `json:"after_rtt_ms"`
	Members                 []struct{ Name, Barred string }
}

// gained allows for etcd 3.4, whose figures are still rising from zero in a member's first minute.
func (s steered) gained() bool { return s.Before >= 10 && s.After > 0 && s.After < s.Before }

// The cases mostly wait for etcd's samples, so they all run at once, which t.Parallel would not allow.
func TestSteerEtcd(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	defer running.Wait()
	for _, binary := range testserver.EtcdBinaries(t) {
		for name, test := range map[string]func(*testing.T, testserver.EtcdOptions){
			"far leader":        steerFarLeader,
			"two sites":         steerTwoSites,
			"separate clusters": steerSeparateClusters,
			"secured":           steerSecured,
		} {
			// Slow timing keeps a busy machine from causing elections of its own.
			options := testserver.EtcdOptions{Binary: binary, Extra: func(int) (args, env []string) {
				return []string{"--heartbeat-interval=250", "--election-timeout=2500"}, nil
			}}
			running.Go(func() { t.Run(filepath.Base(binary)+"/"+name, func(t *testing.T) { test(t, options) }) })
		}
	}
}

func steerFarLeader(t *testing.T, options testserver.EtcdOptions) {
	etcd := testserver.StartEtcd(t, testserver.Apart(t, options, "AAB", sitesApart))
	etcd.MoveLeader(2)
	oneEndpoint := "--endpoints=" + etcd.Members[0].Address

	advice, _ := runSteer(t, 0, oneEndpoint)
	if !strings.Contains(advice, "Based on ") || etcd.Leader() != 2 {
		t.Fatalf("without --apply, m%d leads after:\n%s", etcd.Leader(), advice)
	}
	first := steerJSON(t, oneEndpoint, "--apply")
	// A busy machine can hold etcd's probes up by more than the distance, and staying is then right.
	for tries := 0; first.Action == steer.Stay && tries < 6; tries++ {
		time.Sleep(30 * time.Second)
		first = steerJSON(t, oneEndpoint, "--apply")
	}
	leader := etcd.Members[etcd.Leader()].Name
	if first.Action != steer.Moved || first.From != "m2" || first.Leader != leader || leader == "m2" || !first.gained() {
		t.Fatalf("%s leads after %+v", leader, first)
	}
	if second := steerJSON(t, oneEndpoint, "--apply"); second.Action != steer.Stay || etcd.Members[etcd.Leader()].Name != leader {
		t.Errorf("the second run did %+v", second)
	}
}

func steerTwoSites(t *testing.T, options testserver.EtcdOptions) {
	etcd := testserver.StartEtcd(t, testserver.Apart(t, options, "AAABB", sitesApart))
	etcd.MoveLeader(0)
	watch := steerCommand(t, "--endpoints", strings.Join(etcd.Endpoints(), ","), "--clients=m0=1000", "--apply", "--watch", "--json")
	watch.Stderr = t.Output()
	stdout, err := watch.StdoutPipe()
	if err == nil {
		err = watch.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = watch.Process.Kill(), watch.Wait() }()
	events := json.NewDecoder(stdout)
	await := func(action steer.Action) (event steered) {
		for event.Action != action {
			event = steered{}
			if err := events.Decode(&event); err != nil {
				t.Fatalf("waiting for %s: %v", action, err)
			}
			t.Logf("%+v", event)
		}
		return event
	}
	await(steer.Stay)
	time.Sleep(35 * time.Second) // a watch that has run for a while has a fresh round of samples

	etcd.MoveLeader(4)
	noticed, back := await(steer.Confirm), await(steer.Moved)
	if etcd.Leader() != 0 || back.From != "m4" || back.To != "m0" || !back.gained() {
		t.Errorf("m%d leads after %+v", etcd.Leader(), back)
	}
	// The upper bound depends on the machine, so it is tested on fake time.
	if held := back.Time.Sub(noticed.Time); held < place.HoldTime-steer.CheckEvery {
		t.Errorf("it moved after only %v", held)
	}
}

func steerSeparateClusters(t *testing.T, options testserver.EtcdOptions) {
	var endpoints []string
	for range 3 {
		endpoints = append(endpoints, testserver.StartEtcd(t, testserver.EtcdOptions{Binary: options.Binary}).Endpoints()...)
	}
	wantSteerFailure(t, "the endpoints do not form one cluster: ", "--apply", "--endpoints", strings.Join(endpoints, ","))

	// Servers on their default peer URL cannot be told apart by their numbers.
	twins := testserver.EtcdOptions{Binary: options.Binary, Advertise: func(int, string) string { return "127.0.0.1:1" }}
	both := testserver.StartEtcd(t, twins).Members[0].Address + "," + testserver.StartEtcd(t, twins).Members[0].Address
	wantSteerFailure(t, "the endpoints do not form one cluster, or name one member twice", "--apply", "--endpoints", both)

	if alone, _ := runSteer(t, 0, "--apply", "--endpoints", endpoints[0]); !strings.Contains(alone, "stays at m0: no other member can lead") {
		t.Errorf("one member:\n%s", alone)
	}
}

// steerSecured has TLS, passwords, metrics on listeners of their own, a learner and a dead member.
func steerSecured(t *testing.T, options testserver.EtcdOptions) {
	help, _ := exec.Command(options.Binary, "--help").CombinedOutput()
	onlyThere := bytes.Contains(help, []byte("--listen-client-http-urls")) // which takes /metrics off the client URL
	var metricsURLs []string
	timing := options.Extra
	options.Members, options.TLS, options.RootPassword = 3, true, "sesame"
	options.Extra = func(member int) (args, env []string) {
		args, env = timing(member)
		metricsURLs = append(metricsURLs, "http://"+testserver.FreeAddress(t))
		if onlyThere {
			args = append(args, "--listen-client-http-urls", "https://"+testserver.FreeAddress(t))
		}
		return append(args, "--listen-metrics-urls", metricsURLs[member], "--strict-reconfig-check=false"), env
	}
	etcd := testserver.StartEtcd(t, options)
	etcd.MoveLeader(0)
	if _, err := etcd.Client(t).MemberAddAsLearner(t.Context(), []string{"http://" + testserver.FreeAddress(t)}); err != nil {
		t.Fatal(err)
	}
	etcd.Members[2].Stop()

	follower, certificate := []string{"--endpoints", etcd.Members[1].Endpoint}, etcd.Certificate
	withTLS := slices.Concat(follower, []string{"--cacert", certificate.CertFile, "--cert", certificate.CertFile, "--key", certificate.KeyFile})
	asRoot := slices.Concat(withTLS, []string{"--user=root:sesame"})
	complete := slices.Concat(asRoot, []string{"--metrics-urls", strings.Join(metricsURLs, ",")})
	wantSteerFailure(t, "certificate signed by unknown authority", follower...)
	wantSteerFailure(t, "invalid user ID or password", slices.Concat(withTLS, []string{"--user=root:barley"})...)
	wantSteerFailure(t, `no etcd member is named "m7"`, slices.Concat(complete, []string{"--priority=m7=1"})...)
	if onlyThere {
		wantSteerFailure(t, "--metrics-urls", asRoot...)
	}

	result := steerJSON(t, slices.Concat(complete, []string{"--priority=m2=2,m1=1", "--apply"})...)
	var barred []string
	for _, m := range result.Members {
		barred = append(barred, m.Barred)
	}
	if slices.Sort(barred); result.Action != steer.Moved || result.Leader != "m1" || !slices.Equal(barred, []string{"", "", "does not answer", "learner"}) {
		t.Errorf("got %+v", result)
	}
	status, err := etcd.Client(t, etcd.Members[1].Endpoint).Status(t.Context(), etcd.Members[1].Endpoint)
	if err != nil || status.Leader != status.Header.MemberId {
		t.Errorf("m1 does not lead: %v, %v", status, err)
	}
}

func steerCommand(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, "caucus", append([]string{"steer", "etcd"}, args...)...)
}

func runSteer(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	cmd := steerCommand(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	err := cmd.Run()
	t.Logf("caucus steer etcd %s\n%s%s", strings.Join(args, " "), &log, &out)
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("ended with %v, want status %d", err, status)
	}
	return out.String(), log.String()
}

func steerJSON(t *testing.T, args ...string) (result steered) {
	t.Helper()
	stdout, _ := runSteer(t, 0, append(args, "--json")...)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func wantSteerFailure(t *testing.T, cause string, args ...string) {
	t.Helper()
	if stdout, stderr := runSteer(t, 1, args...); stdout != "" || !strings.Contains(stderr, cause) || strings.Count(stderr, "\n") != 1 {
		t.Errorf("want nothing but one line with %q", cause)
	}
}
