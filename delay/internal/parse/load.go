package parse

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func load(input io.Reader, options Options) (string, error) {
	tooLarge := fmt.Errorf("it is over the limit of %d MiB; keep only the sites and columns that matter", options.MaxBytes>>20)
	if options.Size > options.MaxBytes {
		return "", tooLarge
	}
	limited := &io.LimitedReader{R: input, N: options.MaxBytes + 1}
	decoded := bufio.NewReader(transform.NewReader(bufio.NewReaderSize(limited, 1<<16), unicode.BOMOverride(transform.Nop)))
	start, _ := decoded.Peek(8) // the copy below meets any error again
	if err := refuseBinary(start); err != nil {
		return "", err
	}
	// A file fits the first part. A pipe's parts are joined at the end, as growing one would copy it often.
	var parts []string
	for size := options.Size + 1<<10; ; size = min(2*size, 1<<20) {
		var part strings.Builder
		part.Grow(int(size))
		_, err := io.CopyN(&part, decoded, size)
		parts = append(parts, part.String())
		switch {
		case limited.N == 0:
			return "", tooLarge
		case errors.Is(err, io.EOF):
			return unfence(strings.Join(parts, "")), nil
		case err != nil:
			return "", err
		}
	}
}

func refuseBinary(start []byte) error {
	switch {
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("it is a spreadsheet or an archive; save the sheet as CSV")
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return errors.New("it is compressed; unpack it first, with gunzip")
	case bytes.IndexByte(start, 0) >= 0, bytes.HasPrefix(start, []byte("%PDF")):
		return errors.New("it is not UTF-8 text; save it as CSV UTF-8")
	}
	return nil
}

// unfence removes a Markdown code fence from around the whole text, and keeps the line numbers.
func unfence(text string) string {
	if fenced := strings.TrimSpace(text); strings.HasPrefix(text, "```") && strings.Contains(fenced, "\n") {
		return strings.TrimRight(fenced[strings.IndexByte(fenced, '\n'):], "`")
	}
	return text
}
