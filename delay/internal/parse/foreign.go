package parse

import (
	"fmt"
	"regexp"
	"strings"
)

// refuseForeign explains why a text gave no table, if that is because it is in a format that people
// try and Read does not take.
func refuseForeign(text string) error {
	const (
		sample = 4 << 10
		key    = `[ \t]*(- )?[^\s,;|:#][^\n,;|:\t]*:`
	)
	text = strings.ReplaceAll(text[:min(len(text), sample)], "\r", "")
	for _, format := range []struct{ name, pattern string }{
		{"GML", `(?m)^graph\s*\[\s*$`},
		{"Graphviz DOT", `(?m)^(strict )?(di)?graph( \S+)?\s*\{`},
		// A key with a nested key under it, a list of mappings, or a key with a mapping on its line.
		{"YAML", `(?m)^` + key + ` *\n +` + key + `( \S+)? *$|^ *- \{?\w+: |^` + key + ` +\{`},
	} {
		if regexp.MustCompile(format.pattern).MatchString(text) {
			return fmt.Errorf("it looks like %s, which is not supported; convert it to JSON, GraphML or CSV", format.name)
		}
	}
	return nil
}
