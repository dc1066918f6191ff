package builtinpb

import (
	"testing"

	"github.com/caucus/caucus/internal/testkit/golden"
)

// Later releases must be able to mix with this one, and to open its data directories.
func TestGoldenBytes(t *testing.T) {
	golden.Check(t, "testdata/wire.txt", golden.Fields(t, File_internal_builtin_builtinpb_wire_proto))
	golden.Check(t, "testdata/disk.txt", golden.Fields(t, File_internal_builtin_builtinpb_disk_proto))
}
