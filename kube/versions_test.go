package kube_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

func goCommand(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	must(t, err)
	return output
}

func requirements(t *testing.T, goMod string) (versions map[string]string, replaces bool) {
	var file struct {
		Require []struct{ Path, Version string }
		Replace []any
	}
	must(t, json.Unmarshal(goCommand(t, "mod", "edit", "-json", goMod), &file))
	versions = map[string]string{}
	for _, module := range file.Require {
		versions[module.Path] = module.Version
	}
	return versions, len(file.Replace) > 0
}

// What a module requires is a minimum for all who import it. This package's other tests run on these
// minimums, and examples/operator on the latest releases.
func TestImportersKeepTheirKubernetes(t *testing.T) {
	const runtime, oldest = "sigs.k8s.io/controller-runtime", "v0.22.0"
	ours, replaces := requirements(t, "../go.mod")
	if replaces {
		t.Error("go.mod has a replace directive, which 'go install' refuses")
	}
	if ours[runtime] != oldest {
		t.Fatalf("go.mod requires %s %s, and docs/kubernetes.md promises %s", runtime, ours[runtime], oldest)
	}
	theirs, _ := requirements(t, strings.TrimSpace(string(goCommand(t, "list", "-m", "-f", "{{.GoMod}}", runtime))))
	for path, version := range ours {
		if strings.Contains(path, "k8s.io/") && path != runtime && version != theirs[path] {
			t.Errorf("go.mod requires %s %s, and %s %s only %q", path, version, runtime, oldest, theirs[path])
		}
	}
}
