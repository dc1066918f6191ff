package cli

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// writePings saves a matrix of pings between sites on a plane, each up to 30% slower than a straight line.
func writePings(b *testing.B, sites int, missing float64) string {
	random := rand.New(rand.NewPCG(1, 0))
	places := make([]complex128, sites)
	for i := range places {
		places[i] = complex(200*random.Float64(), 200*random.Float64())
	}
	var text []byte
	for from, a := range places {
		for to, z := range places {
			ping := 1 + math.Hypot(real(a-z), imag(a-z))*(1+0.3*random.Float64())
			if pair := rand.NewPCG(uint64(min(from, to)), uint64(max(from, to))); from == to || rand.New(pair).Float64() < missing {
				ping = 0
			}
			text = append(strconv.AppendFloat(text, ping, 'f', 3, 64), ' ')
		}
		text[len(text)-1] = '\n'
	}
	path := filepath.Join(b.TempDir(), "pings.txt")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// BenchmarkPlan runs the whole command, from the file to the table.
func BenchmarkPlan(b *testing.B) {
	for _, size := range []struct{ sites, missingPercent int }{{200, 0}, {2000, 0}, {2000, 2}} {
		b.Run(fmt.Sprintf("sites=%d/missing=%d", size.sites, size.missingPercent), func(b *testing.B) {
			path := writePings(b, size.sites, float64(size.missingPercent)/100)
			b.ReportAllocs()
			for b.Loop() {
				cmd := newPlanCommand()
				cmd.SetArgs([]string{path})
				cmd.SetOut(io.Discard)
				cmd.SetErr(io.Discard)
				if err := cmd.Execute(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
