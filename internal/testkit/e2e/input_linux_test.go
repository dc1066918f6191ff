package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// snapshot returns every directory and regular file, with its content.
func (c *cluster) snapshot() map[string]string {
	found := map[string]string{}
	c.must(fs.WalkDir(os.DirFS(c.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() != fs.ModeSymlink {
			found[name] = c.read(name)
		}
		return err
	}))
	return found
}

func TestBadInputGetsOneLineAndChangesNothing(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.startAll(idle)
	for _, node := range c.nodes {
		node.stop()
	}
	c.write("weak", "hunter2")
	c.must(os.CopyFS(c.path("damaged"), os.DirFS(c.path("a"))))
	c.must(os.Truncate(filepath.Join(c.path("damaged"), "caucus.db"), 5000))
	c.listenUDP(c.peers["c"])
	holder := c.launch("holder", c.command(t.Context(), "run", "--solo", "--data-dir", "locked"))
	c.awaitText("holder.log", "new leader")
	holder.pause() // it keeps its lock, and writes nothing more

	for _, input := range []struct {
		flags  string
		status int
		want   string
	}{
		{"--peers=", 2, "--peers is missing"},
		{"--peers a=127.0.0.1", 2, "--peers"},
		{"--peers a=127.0.0.1:1,a=127.0.0.1:2", 2, "--peers"},
		{"--name d", 2, `"d" is not in --peers`},
		{"--name=", 2, "--name is missing"},
		{"--data-dir=", 2, "--data-dir is missing"},
		{"--secret-file=", 2, "--secret-file is missing"},
		{"--solo", 2, "drop one"},
		{"--rule best", 2, "borda"},
		{"--lease 1ms", 2, "out of range"},
		{"--grace -1s", 2, "negative"},
		{"--clients -1", 2, "out of range"},
		{"--listen 7420", 2, "no address to listen on"},
		{"--health http://", 2, "URL"},
		{"--health-timeout 0", 2, "above zero"},
		{"--max-wait -1s", 2, "negative"},
		{"--max-wait 1s --witness", 2, "never leads"},
		{"--shards 0", 2, "shards"},
		{"--shards 4097", 2, "shards"},
		{"--election a?b", 2, "election"},
		{"--log-format xml", 2, "text or json"},
		{"--secret-file weak", 125, "caucus keygen"},
		{"--secret-file nowhere", 125, "caucus keygen"},
		{"--name c", 125, "in use"},
		{"--data-dir locked", 125, "in use by another node"},
		{"--data-dir damaged", 125, "damaged"},
		{"--data-dir b", 125, `belongs to node "b"`},
		{"--data-dir a --cluster other", 125, `belongs to cluster "caucus"`},
		{"--data-dir secret", 125, "not a directory"},
		{"-- no-such-program", 127, "not found"},
		{"-- ./secret", 126, "permission denied"},
	} {
		before := c.snapshot()
		c.refused(input.status, input.want, c.runArgs("a", append([]string{"--data-dir", "new"}, strings.Fields(input.flags)...)...)...)
		if after := c.snapshot(); !maps.Equal(before, after) {
			t.Errorf("%s changed the disk, which holds %v", input.flags, slices.Sorted(maps.Keys(after)))
		}
	}
}
