package report

import (
	"encoding/json"
	"io"
)

// JSON writes value as one indented object.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
