package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caucus/caucus/internal/mesh"
)

func TestClusterFlags(t *testing.T) {
	dir, secret := t.TempDir(), mesh.NewSecret()
	good, weak := filepath.Join(dir, "good"), filepath.Join(dir, "weak")
	if err := errors.Join(os.WriteFile(good, []byte(secret+"\r\n"), 0o600), os.WriteFile(weak, []byte("hunter2"), 0o600)); err != nil {
		t.Fatal(err)
	}
	flags := clusterFlags{peers: "a=h:1", secretFile: good, cluster: "c"}
	if access, err := flags.load(); err != nil || access.secrets[0] != secret || access.peers["a"] != "h:1" || access.cluster != "c" {
		t.Fatal(access, err)
	}
	for _, bad := range []struct {
		flags clusterFlags
		want  string
		usage bool
	}{
		{clusterFlags{peers: "", secretFile: good, cluster: "c"}, "--peers: no peers", true},
		{clusterFlags{peers: "a=h:1", secretFile: good, cluster: ""}, "--cluster", true},
		{clusterFlags{peers: "a=h:1", secretFile: "", cluster: "c"}, "--secret-file is missing", true},
		{clusterFlags{peers: "a=h:1", secretFile: secret, cluster: "c"}, "was given a secret", true},
		{clusterFlags{peers: "a=h:1", secretFile: good + ".gone", cluster: "c"}, "good.gone", false},
		{clusterFlags{peers: "a=h:1", secretFile: dir, cluster: "c"}, "--secret-file", false},
		{clusterFlags{peers: "a=h:1", secretFile: weak, cluster: "c"}, "weak: line 1: not a Caucus secret", false},
	} {
		_, err := bad.flags.load()
		_, usage := errors.AsType[*exitError](err)
		if err == nil || !strings.Contains(err.Error(), bad.want) || usage != bad.usage || strings.Contains(err.Error(), secret) {
			t.Errorf("%v, want %q", err, bad.want)
		}
	}
}
