package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

// loopbackPeers lists the names at UDP ports that were free a moment ago. They lie below those that
// the system hands out, so no other program is given one meanwhile.
func loopbackPeers(t *testing.T, names []string) string {
	var peers []string
	for _, name := range names {
		listen := func() (net.PacketConn, error) {
			return net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(7000)))
		}
		conn, err := listen()
		for tries := 0; err != nil && tries < 100; tries++ {
			conn, err = listen()
		}
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		peers = append(peers, fmt.Sprintf("%s=%s", name, conn.LocalAddr()))
	}
	return strings.Join(peers, ",")
}

func TestSevenProcessesAgreeIn49RingMessages(t *testing.T) {
	t.Parallel()
	names := []string{"e", "b", "g", "a", "d", "f", "c"}
	peers, secret := loopbackPeers(t, names), filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte(caucus.NewSecret()), 0o600); err != nil {
		t.Fatal(err)
	}
	processes := make([]*exec.Cmd, len(names))
	outputs := make([]bytes.Buffer, len(names))
	for i, name := range names {
		processes[i] = exec.CommandContext(t.Context(), "caucus", "ring", "elect", "--json", "--name", name, "--peers", peers, "--secret-file", secret)
		processes[i].Stdout, processes[i].Stderr = &outputs[i], t.Output()
		if err := processes[i].Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(300 * time.Millisecond) // each must wait for those that start later
	}
	leaders, messages := map[string]bool{}, 0
	for i, process := range processes {
		var result caucus.OnceResult
		if err := process.Wait(); err != nil {
			t.Fatalf("%s: %v", names[i], err)
		}
		if err := json.Unmarshal(outputs[i].Bytes(), &result); err != nil || !strings.Contains(peers, result.Leader+"=") || result.Leader == "" {
			t.Fatalf("%s printed %q: %v", names[i], &outputs[i], err)
		}
		leaders[result.Leader] = true
		messages += result.RingMessages
	}
	if len(leaders) != 1 || messages != 49 {
		t.Errorf("the leaders are %v, after %d ring messages", leaders, messages)
	}
}
