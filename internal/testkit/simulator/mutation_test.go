package simulator

import (
	"path/filepath"
	"testing"

	"github.com/caucus/caucus/internal/testkit/mutation"
)

// mutant is a row of a table of [mutation.Mutant], with its file named from internal/.
type mutant struct {
	rule, test, symptom, file string
	edits                     []string
}

func TestMutants(t *testing.T) {
	for _, m := range mutants {
		mutation.Mutant{Rule: m.rule, Test: m.test, Symptom: m.symptom, File: filepath.Join("..", "..", m.file), Edits: m.edits}.Check(t, "-seeds=600")
	}
}
