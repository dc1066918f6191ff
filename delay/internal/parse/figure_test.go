package parse

import (
	"math"
	"strconv"
	"strings"
	"testing"
)

// FuzzParsePlain holds the quick parser to strconv's results.
func FuzzParsePlain(f *testing.F) {
	for _, seed := range []string{"0", "12.5", "-1", "+.5", "5.", "12,5", "1.234560000000000002e+02", "1E-3", "123456789012345678901234", ".", "-", "1e", "1.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		want, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
		got, ok := parsePlain(cell)
		_, exponent, _ := strings.Cut(strings.ToLower(cell), "e")
		switch {
		case strings.Trim(cell, "0123456789.,+-eE") != "" || strings.Contains(cell, "_") || len(exponent) > len("+308"):
			if ok {
				t.Errorf("%q was taken as %v", cell, got.value)
			}
		case math.Abs(want) > 1e100:
			if ok && math.Abs(got.value) < 1e99 {
				t.Errorf("%q was taken as %v", cell, got.value)
			}
		case ok != (err == nil) || ok && math.Abs(got.value-want) > 1e-14*math.Abs(want)+1e-100:
			t.Errorf("%q gave %v (%t), want %v (%v)", cell, got.value, ok, want, err)
		}
	})
}
