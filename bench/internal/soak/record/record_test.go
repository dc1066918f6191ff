//go:build linux

package record_test

import (
	"path/filepath"
	"testing"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

func TestAWriteCutShortCostsNoOtherRecord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "records")
	file, err := record.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.Add(record.Record{Kind: record.Running, Token: 1})
	if _, err := file.WriteString("\n" + `{"at":1,"kind":"running","token":2`); err != nil {
		t.Fatal(err)
	}
	file.Add(record.Record{Kind: record.Running, Token: 3})
	got, torn, err := record.Read(path)
	if err != nil || torn != 1 || len(got) != 2 || got[0].Token != 1 || got[1].Token != 3 || got[0].At == 0 {
		t.Errorf("got %+v, with %d torn; %v", got, torn, err)
	}
}
