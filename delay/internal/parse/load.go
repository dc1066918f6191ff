package parse

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headSize is enough of a file to tell its format by.
const headSize = 1 << 20

// stream reads a file from its start, as UTF-8.
type stream struct {
	// head is a copy of the start.
	head string
	// failed is why the file could not be read to its end.
	failed error

	rest     io.Reader
	limit    *io.LimitedReader
	tooLarge error
}

func open(input Input, maxBytes int64) (*stream, error) {
	s := &stream{
		limit:    &io.LimitedReader{R: input.Text, N: maxBytes + 1},
		tooLarge: fmt.Errorf("it is over the limit of %d MiB; keep only the sites and columns that matter", maxBytes>>20),
	}
	if input.Size > maxBytes {
		return nil, s.tooLarge
	}
	decoded := transform.NewReader(s.limit, unicode.BOMOverride(transform.Nop))
	head, err := io.ReadAll(io.LimitReader(decoded, headSize))
	if err != nil {
		return nil, err
	}
	if s.head = string(head); len(head) < headSize {
		s.head = unfence(s.head)
	}
	s.rest = io.MultiReader(strings.NewReader(s.head), decoded)
	return s, refuseBinary(s.head[:min(len(s.head), 8)])
}

// Read fills the buffer, since a scanner looks through a long line afresh after each read.
func (s *stream) Read(buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var read int
		read, err = s.rest.Read(buffer[n:])
		n += read
	}
	if s.limit.N == 0 {
		err = s.tooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.failed = err
	}
	return n, err
}

func refuseBinary(start string) error {
	switch {
	case strings.HasPrefix(start, "PK\x03\x04"), strings.HasPrefix(start, "\xd0\xcf\x11\xe0"):
		return errors.New("it is a spreadsheet or an archive; save the sheet as CSV")
	case strings.HasPrefix(start, "\x1f\x8b"):
		return errors.New("it is compressed; unpack it first, with gunzip")
	case strings.Contains(start, "\x00"), strings.HasPrefix(start, "%PDF"):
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
