package model

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

var (
	anyRule = regexp.MustCompile(`WITHOUT_\w+`)
	// listedRule matches a line of the comment at the top of a model.
	listedRule = regexp.MustCompile(`(?m)^ \* +(WITHOUT_\w+) `)
	states     = regexp.MustCompile(`\d+ states, stored`)
)

func sources(t *testing.T, pattern string) map[string]string {
	names, err := filepath.Glob(pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	texts := map[string]string{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(text)
	}
	return texts
}

func listedRules(model string) (rules []string) {
	for _, match := range listedRule.FindAllStringSubmatch(model, -1) {
		rules = append(rules, match[1])
	}
	return rules
}

func TestEveryRuleIsListed(t *testing.T) {
	models := sources(t, "*.pml")
	var listed []string
	for name, text := range models {
		rules := listedRules(text)
		if listed = append(listed, rules...); len(rules) == 0 {
			t.Errorf("%s lists no rule, so nothing shows that it can fail", name)
		}
	}
	for _, texts := range []map[string]string{models, sources(t, "*.inc")} {
		for name, text := range texts {
			for _, rule := range anyRule.FindAllString(text, -1) {
				if !slices.Contains(listed, rule) {
					t.Errorf("%s has %s, which no model lists", name, rule)
				}
			}
		}
	}
}

// TestModels checks that each model is safe, and is not once any one of its rules is taken out.
func TestModels(t *testing.T) {
	spin := testserver.Spin(t)
	for name, text := range sources(t, "*.pml") {
		t.Run(name+"/whole", func(t *testing.T) {
			t.Parallel()
			report := newSearch(t, spin, name).verify("-O1")
			if !strings.Contains(report, "errors: 0") || strings.Contains(report, "Search not completed") || strings.Contains(report, "too small") {
				t.Fatalf("it is not shown to be safe:\n%s", report)
			}
			t.Log(states.FindString(report))
		})
		for _, rule := range listedRules(text) {
			t.Run(name+"/"+rule, func(t *testing.T) {
				t.Parallel()
				s := newSearch(t, spin, name, "-D"+rule)
				if report := s.verify("-O0"); !strings.Contains(report, "assertion violated") || strings.Contains(report, "invalid array index") {
					t.Fatalf("the property did not fail:\n%s", report)
				}
				t.Log("one way to fail:\n" + s.trace())
			})
		}
	}
}

// search is one run of spin's verifier, in a directory of its own.
type search struct {
	t          *testing.T
	dir, model string
	spin       []string
}

func newSearch(t *testing.T, spin, model string, defines ...string) search {
	s := search{t, t.TempDir(), model, append([]string{spin}, defines...)}
	if err := os.CopyFS(s.dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	s.run(append(s.spin, "-a", model)...)
	return s
}

func (s search) run(argv ...string) string {
	cmd := exec.CommandContext(s.t.Context(), argv[0], argv[1:]...)
	cmd.Dir = s.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return string(output)
}

// verify checks assertions only: a model may come to rest anywhere, which -E allows.
func (s search) verify(optimise string) string {
	s.run("cc", optimise, "-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-DMEMLIM=2000", "-o", "pan", "pan.c")
	return s.run("./pan", "-E", "-n", "-w22")
}

func (s search) trace() string {
	steps, _, _ := strings.Cut(s.run(append(s.spin, "-t", "-T", "-B", s.model)...), "spin: ")
	return steps
}
