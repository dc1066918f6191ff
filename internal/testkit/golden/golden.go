// Package golden pins the bytes of protobuf messages, so that releases can read each other's.
package golden

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

var update = flag.Bool("update", false, "rewrite the golden bytes")

// Fields returns a line for each field of each message in a file, with its bytes for a sample value.
func Fields(t testing.TB, file protoreflect.FileDescriptor) (lines []string) {
	for i, messages := 0, file.Messages(); i < messages.Len(); i++ {
		for j, fields := 0, messages.Get(i).Fields(); j < fields.Len(); j++ {
			field, message := fields.Get(j), dynamicpb.NewMessage(messages.Get(i))
			if field.IsList() {
				list := message.Mutable(field).List()
				list.Append(sample(field, list.NewElement()))
			} else {
				message.Set(field, sample(field, message.NewField(field)))
			}
			data, err := proto.Marshal(message)
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, fmt.Sprintf("%s.%s %x", messages.Get(i).Name(), field.Name(), data))
		}
	}
	return lines
}

// sample returns a value that shows the field's number, type and packing in its bytes.
func sample(field protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return zero
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(1)
	default:
		samples := map[string]any{
			"bool": true, "string": "s", "[]uint8": []byte{7}, "float64": 1.5,
			"int32": int32(-3), "int64": int64(-3), "uint32": uint32(300), "uint64": uint64(300),
		}
		return protoreflect.ValueOf(samples[fmt.Sprintf("%T", zero.Interface())])
	}
}

// Check requires every line of a golden file to be among the given ones. Lines may be added to the
// file, with -update, but never changed.
func Check(t testing.TB, path string, lines []string) {
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(golden)) {
		if line = strings.TrimSpace(line); !slices.Contains(lines, line) {
			t.Errorf("the format has changed, and no longer gives: %s", line)
		}
	}
}
