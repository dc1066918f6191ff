package delay_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestElectingLinksNoReader(t *testing.T) {
	const module = "github.com/caucus/caucus"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module).Output()
	linked := strings.Fields(string(out))
	if err != nil || !slices.Contains(linked, module+"/vote") {
		t.Fatalf("go list gave %q, error %v", out, err)
	}
	for _, reader := range []string{module + "/delay", module + "/delay/internal/parse", "github.com/tidwall/gjson", "encoding/csv", "encoding/xml"} {
		if slices.Contains(linked, reader) {
			t.Errorf("package caucus links %s; import internal/analysis/latency in place of delay", reader)
		}
	}
}
