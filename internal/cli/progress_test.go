package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressShowsOnlyAfterTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := startProgress(&out)
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			p.mutex.Lock()
			defer p.mutex.Unlock()
			if out.String() != want {
				t.Errorf("got %q, want %q", &out, want)
			}
			out.Reset()
		}
		p.step("Reading")(0.25)
		expect(1900*time.Millisecond, "")
		expect(time.Second, "Reading: 25%\n")
		p.step("Counting")
		expect(5*time.Second, "Counting...\n")
		p.pause()
		expect(time.Minute, "")
		p.stop()
	})
}
