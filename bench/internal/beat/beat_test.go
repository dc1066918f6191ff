//go:build linux

package beat

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTail(t *testing.T) {
	path := filepath.Join(t.TempDir(), "beats")
	tail, err := NewTail(path, 3, 100)
	if err != nil {
		t.Fatal(err)
	}
	defer tail.Close()
	// Two children beat at once, token 1 resumes after a stall, and the last line is torn.
	if err := os.WriteFile(path, []byte("1 10\n2 15\n1 20\n2 25\n1 500\n1 5"), 0o644); err != nil {
		t.Fatal(err)
	}
	events, err := tail.Poll(550)
	if err != nil {
		t.Fatal(err)
	}
	var got Timeline
	got.Add(events)
	if want := (Timeline{{3, 1, 10, 20}, {3, 2, 15, 25}, {3, 1, 500, Open}}); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	events, _ = tail.Poll(601)
	got.Add(events)
	if got[2].To != 500 || len(got.Current()) != 0 {
		t.Fatalf("silence did not end the span at its last beat: %v", got)
	}
}

func TestTimeline(t *testing.T) {
	tl := Timeline{{0, 1, 0, 30}, {1, 2, 20, 50}, {2, 3, 70, Open}, {0, 1, 90, 90}}
	if none, one, many := tl.Cover(10, 100); none != 20 || one != 60 || many != 10 {
		t.Errorf("Cover = %d, %d, %d", none, one, many)
	}
	if tl.Overlapped(60, 80) || !tl.Overlapped(60, 100) {
		t.Error("a lone stale beat, and only that, should overlap")
	}
	if n := tl.Changes(10, 100); n != 2 {
		t.Errorf("Changes = %d", n)
	}
	if !tl.TokensRose() || append(tl, Span{1, 3, 95, Open}).TokensRose() {
		t.Error("a resumed token is no fault; a repeated one is")
	}
}
