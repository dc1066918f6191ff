// Package mutation shows that a rule is needed and that a test guards it, by building the product
// without the rule.
package mutation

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

var build = flag.Bool("mutants", false, "build each mutant, and require that it is caught")

// Mutant is the product with one rule taken out.
type Mutant struct {
	Rule string
	// The test, of the calling package, must fail with a message that has the symptom in it. A | parts alternatives.
	Test, Symptom string
	// Each edit is a text that occurs once in the file, then what replaces it.
	File  string
	Edits []string
}

// Check requires that the mutant still applies. With -mutants it also runs its test, with the given flags.
func (m Mutant) Check(t *testing.T, flags ...string) {
	t.Run(m.Rule, func(t *testing.T) {
		path, source := m.apply(t)
		if *build {
			t.Parallel()
			t.Logf("Test%s: %s", m.Test, m.catch(t, path, source, flags))
		}
	})
}

func (m Mutant) apply(t *testing.T) (path, source string) {
	path, err := filepath.Abs(m.File)
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	source = string(data)
	for i := 0; i < len(m.Edits); i += 2 {
		if count := strings.Count(source, m.Edits[i]); count != 1 {
			t.Fatalf("%s has %q %d times; bring the mutant up to date", m.File, m.Edits[i], count)
		}
		source = strings.Replace(source, m.Edits[i], m.Edits[i+1], 1)
	}
	return path, source
}

// catch runs the mutant's test on the changed source, and returns its complaint.
func (m Mutant) catch(t *testing.T, path, source string, flags []string) string {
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
	args := []string{"test", "-overlay", overlay, "-vet=off", "-count=1", "-timeout=3m", "-run", "^Test" + m.Test + "$", "."}
	output, err := exec.CommandContext(t.Context(), "go", append(args, flags...)...).CombinedOutput()
	if err == nil {
		t.Fatalf("it survives Test%s", m.Test)
	}
	symptom := strings.ReplaceAll(regexp.QuoteMeta(m.Symptom), `\|`, "|")
	complaint := regexp.MustCompile(`_test\.go:\d+: (.*(?:` + symptom + `).*)`).FindSubmatch(output)
	if complaint == nil || !strings.Contains(string(output), "--- FAIL: Test"+m.Test) {
		t.Fatalf("Test%s does not fail with %q:\n%s", m.Test, m.Symptom, output)
	}
	return string(complaint[1])
}
