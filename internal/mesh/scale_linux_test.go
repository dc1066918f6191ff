package mesh

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// These run on real sockets and real time. Run each with -benchtime 1x.

// BenchmarkRestart restarts 31 of 64 members at once, and times the mending of every link.
func BenchmarkRestart(b *testing.B) {
	secrets, peers, conns := []string{NewSecret()}, map[string]string{}, make([]net.PacketConn, route.MaxNodes)
	for i := range conns {
		conns[i] = loopback(b)
		peers[fmt.Sprint("n", i)] = conns[i].LocalAddr().String()
	}
	members := make([]*member, len(conns))
	for i, conn := range conns {
		members[i] = startMember(b, Config{Name: fmt.Sprint("n", i), Peers: peers, Secrets: secrets, Conn: conn})
	}
	await(b, 5*time.Minute, "first contact", keyed(members))
	for b.Loop() {
		for _, m := range members[:31] {
			m.stop(b)
		}
		for i, m := range members[:31] {
			members[i] = startMember(b, Config{Name: m.name, Peers: peers, Secrets: secrets})
		}
		await(b, 5*time.Minute, "every link", keyed(members))
	}
}

// keyed is joined, without the cost of making every member's view again and again.
func keyed(members []*member) func() bool {
	return func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return slices.ContainsFunc(members, func(other *member) bool {
				p := m.peers[other.name]
				return other != m && (p.current == nil || p.process != other.process)
			})
		}) && joined(members...)()
	}
}

// memberVariable makes the test binary run a member with the secret that it holds, on its file 3.
const memberVariable = "CAUCUS_TEST_MESH_MEMBER"

// BenchmarkCrowd times the arrival of -crowd clients at once. Then each sends ten messages a second,
// and it measures what answering them costs the member, which is a process of its own.
func BenchmarkCrowd(b *testing.B) {
	if secret := os.Getenv(memberVariable); secret != "" {
		serveCrowd(b, secret)
	}
	conn, secrets := loopback(b).(*net.UDPConn), []string{NewSecret()}
	file, err := conn.File()
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkCrowd$")
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), memberVariable+"="+secrets[0]), []*os.File{file}
	cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() }) // it is killed

	crowd := make([]*testClient, *crowdSize)
	for i := range crowd {
		crowd[i] = newClient(b, ClientConfig{Secrets: secrets, Join: []string{conn.LocalAddr().String()}, Conn: loopback(b)})
	}
	began := time.Now()
	for _, client := range crowd {
		client.Run()
	}
	await(b, 5*time.Minute, "all linked", allLinked(crowd, "a"))
	b.ReportMetric(time.Since(began).Seconds(), "s-to-join")

	usage := func() (cpu time.Duration, answers int64) {
		answer, err := crowd[0].Call(b.Context(), conn.LocalAddr().String(), nil)
		if _, scanErr := fmt.Sscan(string(answer), &cpu, &answers); err != nil || scanErr != nil {
			b.Fatal(err, scanErr)
		}
		return cpu, answers
	}
	time.Sleep(2 * time.Second)
	cpuBefore, answersBefore := usage()
	began = time.Now()
	time.Sleep(5 * time.Second)
	cpu, answers := usage()
	b.ReportMetric(100*(cpu-cpuBefore).Seconds()/time.Since(began).Seconds(), "%-of-a-core")
	b.ReportMetric(float64(answers-answersBefore)/time.Since(began).Seconds(), "answers/s")
}

// serveCrowd runs until it is killed. It answers a call with its use of the processor so far.
func serveCrowd(b *testing.B, secret string) {
	conn, err := net.FilePacketConn(os.NewFile(3, "socket"))
	if err != nil {
		b.Fatal(err)
	}
	var m *Mesh
	var answers atomic.Int64
	config := Config{Name: "a", Peers: map[string]string{"a": conn.LocalAddr().String()}, Secrets: []string{secret}, Conn: conn, Clock: clock.Now}
	introduceMembers(&config)
	config.Receive = func(from string, payload []byte) {
		m.Send(from, payload, route.Shortest)
		answers.Add(1)
	}
	config.Serve = func(context.Context, []byte) []byte {
		var used unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_SELF, &used) // it cannot fail
		return fmt.Append(nil, used.Utime.Nano()+used.Stime.Nano(), answers.Load())
	}
	if m, err = Listen(config); err != nil {
		b.Fatal(err)
	}
	m.Run()
	<-b.Context().Done()
}
