package simulator

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "build each mutant, and require that it is caught")

// mutant is the product with one rule taken out.
type mutant struct {
	rule string
	// The test must fail, with a message that has the symptom in it.
	test, symptom string
	// The file is named from internal/. Each edit is a text that occurs once, then what replaces it.
	file  string
	edits []string
}

// TestMutants always checks that each mutant still applies. With -mutants it runs them too.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			path, source := m.apply(t)
			if *runMutants {
				t.Parallel()
				t.Logf("Test%s: %s", m.test, m.catch(t, path, source))
			}
		})
	}
}

func (m mutant) apply(t *testing.T) (path, source string) {
	path, err := filepath.Abs(filepath.Join("..", "..", m.file))
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	source = string(data)
	for i := 0; i < len(m.edits); i += 2 {
		if count := strings.Count(source, m.edits[i]); count != 1 {
			t.Fatalf("%s has %q %d times; bring the mutant up to date", m.file, m.edits[i], count)
		}
		source = strings.Replace(source, m.edits[i], m.edits[i+1], 1)
	}
	return path, source
}

// catch runs the mutant's test on the changed source, and returns its complaint.
func (m mutant) catch(t *testing.T, path, source string) string {
	dir := t.TempDir()
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{path: changed}})
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string][]byte{changed: []byte(source), overlay: replace} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-timeout=3m",
		"-run", "^Test"+m.test+"$", ".", "-seeds=600").CombinedOutput()
	if err == nil {
		t.Fatalf("it survives Test%s", m.test)
	}
	complaint := regexp.MustCompile(`_test\.go:\d+: (.*` + regexp.QuoteMeta(m.symptom) + `.*)`).FindSubmatch(output)
	if complaint == nil || !strings.Contains(string(output), "--- FAIL: Test"+m.test) {
		t.Fatalf("Test%s does not fail with %q:\n%s", m.test, m.symptom, output)
	}
	return string(complaint[1])
}
