package report_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caucus/caucus/internal/analysis/report"
)

func TestPageKeepsUsersTextAsText(t *testing.T) {
	const name = "<script>alert(1)</script>"
	table := report.Table{Header: []string{"Site"}, Rows: [][]string{{name}}, Highlight: func(int) bool { return true }}
	var html strings.Builder
	if err := (report.Page{Title: name, Lead: name, Body: `{{template "table" .}}`, Data: table}).Render(&html); err != nil {
		t.Fatal(err)
	}
	if page := html.String(); strings.Contains(page, name) || !strings.Contains(page, `<tr class="best"><td>&lt;script&gt;`) {
		t.Errorf("the name was not escaped:\n%s", page)
	}
}

func TestWriteFileReplacesOnlyOnSuccess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	for _, step := range []struct {
		text string
		err  error
		want string
	}{{"old", nil, "old"}, {"half", io.ErrUnexpectedEOF, "old"}, {"new", nil, "new"}} {
		err := report.WriteFile(path, func(w io.Writer) error {
			_, err := io.WriteString(w, step.text)
			return errors.Join(err, step.err)
		})
		if got, _ := os.ReadFile(path); !errors.Is(err, step.err) || string(got) != step.want {
			t.Errorf("writing %q left %q and error %v, want %q and %v", step.text, got, err, step.want, step.err)
		}
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the directory holds %v, want only the report", left)
	}
}
