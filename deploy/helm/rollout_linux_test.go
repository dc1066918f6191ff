package helm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/cli"
)

const dnsVariable = "TEST_DNS"

// TestMain lets the test binary serve as caucus, with the test's own DNS server.
func TestMain(m *testing.M) {
	if server := os.Getenv(dnsVariable); server != "" {
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp", server)
		}}
		os.Exit(cli.Main())
	}
	m.Run()
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out before ", what)
		}
	}
}

// kubelet stands in for the kubelets and the cluster's DNS. A pod is a process with a loopback address
// of its own, which it does not get back when it is replaced.
type kubelet struct {
	*testing.T
	set         *appsv1.StatefulSet
	domain      string // of the Service
	dir, dns    string
	lastAddress netip.Addr

	addresses sync.Map // by the pod's name
	pods      map[string]*exec.Cmd
}

// playRollout starts the members and two clients, and replaces each member as the StatefulSet's
// controller would. The clients' job must not notice.
func playRollout(t *testing.T, set *appsv1.StatefulSet, service *corev1.Service) {
	if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement || service.Spec.ClusterIP != corev1.ClusterIPNone || !service.Spec.PublishNotReadyAddresses {
		t.Fatal("the pods must start together, and have names before they are ready")
	}
	// The volumes are in memory, since a disk that other tests keep busy would stall every member at once.
	dir, err := os.MkdirTemp("/dev/shm", "caucus-rollout") //nolint:usetesting // t.TempDir is on the disk
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	k := &kubelet{
		T: t, set: set, domain: service.Name + "." + service.Namespace + ".svc.cluster.local", dir: dir, pods: map[string]*exec.Cmd{},
		lastAddress: netip.AddrFrom4([4]byte{127, byte(1 + rand.IntN(250)), byte(rand.IntN(250)), 1}),
	}
	k.serveDNS()
	secret := filepath.Join(k.dir, "secret")
	must(t, os.WriteFile(secret, []byte(caucus.NewSecret()), 0o440))
	var members []string
	for i := range *set.Spec.Replicas {
		members = append(members, fmt.Sprintf("%s-%d", set.Name, i))
	}
	k.startPod(members[0])
	eventually(t, "the first member is live", func() bool { return k.probe(members[0], k.container().LivenessProbe) })
	if k.ready(members[0]) {
		t.Error("a member is ready on its own")
	}
	for _, pod := range members[1:] {
		k.startPod(pod)
	}
	for _, pod := range members {
		eventually(t, pod+" is ready", func() bool { return k.ready(pod) })
	}

	clients := map[string]*exec.Cmd{}
	for _, client := range []string{"a", "b"} {
		clients[client] = k.run(nil, "run", "--name", client, "--join", k.domain+":7420", "--secret-file", secret, "--ride-out", "3s",
			"--", "/bin/sh", "-c", `echo $CAUCUS_NODE >> terms; trap 'echo stopped >> terms; exit' TERM; sleep 600 & wait`)
	}
	terms := func() []string {
		text, _ := os.ReadFile(filepath.Join(k.dir, "terms")) // it is missing until the first term
		return strings.Fields(string(text))
	}
	eventually(t, "the job runs", func() bool { return len(terms()) > 0 })

	for _, pod := range slices.Backward(members) {
		must(t, k.pods[pod].Process.Signal(syscall.SIGTERM))
		_ = k.pods[pod].Wait() // the kubelet does not mind its status either
		k.addresses.Delete(pod)
		k.startPod(pod)
		eventually(t, pod+" is ready again", func() bool { return k.ready(pod) })
		time.Sleep(time.Duration(set.Spec.MinReadySeconds) * time.Second)
	}
	if len(terms()) != 1 {
		t.Fatalf("the rollout disturbed the job: %v", terms())
	}
	must(t, clients[terms()[0]].Process.Signal(syscall.SIGTERM))
	eventually(t, "the other client takes over", func() bool { return len(terms()) == 3 })
	if output, err := k.command(k.environment(members[0]), "status").CombinedOutput(); err != nil {
		t.Errorf("status, run as in a pod: %v\n%s", err, output)
	}
}

func (k *kubelet) container() corev1.Container { return k.set.Spec.Template.Spec.Containers[0] }

// localize puts the pod's volumes in the test's folder, and binds its ports to its own address.
func (k *kubelet) localize(pod, text string) string {
	address, _ := k.addresses.Load(pod)
	pairs := []string{"$(POD_NAME)", pod, "=:", fmt.Sprint("=", address, ":"), "=0.0.0.0:", fmt.Sprint("=", address, ":")}
	for _, mount := range k.container().VolumeMounts {
		folder := k.dir
		if mount.Name == k.set.Spec.VolumeClaimTemplates[0].Name {
			folder = filepath.Join(k.dir, pod)
		}
		pairs = append(pairs, mount.MountPath, folder)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (k *kubelet) environment(pod string) (env []string) {
	for _, variable := range k.container().Env {
		env = append(env, variable.Name+"="+k.localize(pod, variable.Value))
	}
	return env
}

func (k *kubelet) startPod(pod string) {
	k.lastAddress = k.lastAddress.Next()
	k.addresses.Store(pod, k.lastAddress)
	var args []string
	for _, arg := range k.container().Args {
		args = append(args, k.localize(pod, arg))
	}
	k.pods[pod] = k.run(k.environment(pod), args...)
}

func (k *kubelet) command(env []string, args ...string) *exec.Cmd {
	program, err := os.Executable()
	must(k.T, err)
	cmd := exec.CommandContext(k.Context(), program, args...)
	cmd.Dir, cmd.Env = k.dir, slices.Concat(env, []string{dnsVariable + "=" + k.dns, "PATH=/usr/bin:/bin"})
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (k *kubelet) run(env []string, args ...string) *exec.Cmd {
	cmd := k.command(env, args...)
	cmd.Stderr, cmd.WaitDelay = k.Output(), time.Second
	must(k.T, cmd.Start())
	k.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func (k *kubelet) ready(pod string) bool { return k.probe(pod, k.container().ReadinessProbe) }

func (k *kubelet) probe(pod string, probe *corev1.Probe) bool {
	address, _ := k.addresses.Load(pod)
	for _, port := range k.container().Ports {
		if port.Name != probe.HTTPGet.Port.StrVal {
			continue
		}
		target := netip.AddrPortFrom(address.(netip.Addr), uint16(port.ContainerPort))
		if response, err := http.Get("http://" + target.String() + probe.HTTPGet.Path); err == nil {
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		}
	}
	return false
}

// serveDNS answers for each pod's name, and for the Service's with all pods.
func (k *kubelet) serveDNS() {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(k.T, err)
	k.Cleanup(func() { _ = conn.Close() })
	k.dns = conn.LocalAddr().String()
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(packet[:size]) == nil && len(message.Questions) == 1 {
				answer, _ := k.answer(message).Pack()
				_, _ = conn.WriteTo(answer, from) // the resolver asks again
			}
		}
	}()
}

func (k *kubelet) answer(message dnsmessage.Message) *dnsmessage.Message {
	question := message.Questions[0]
	message.Response, message.Authoritative, message.RCode = true, true, dnsmessage.RCodeNameError
	k.addresses.Range(func(pod, address any) bool {
		if asked := question.Name.String(); asked != k.domain+"." && asked != fmt.Sprint(pod, ".", k.domain, ".") {
			return true
		}
		if message.RCode = dnsmessage.RCodeSuccess; question.Type == dnsmessage.TypeA {
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: address.(netip.Addr).As4()},
			})
		}
		return true
	})
	return &message
}
