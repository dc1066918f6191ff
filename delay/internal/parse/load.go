package parse

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headSize is enough of a file to tell its format by.
const headSize = 1 << 20

// open returns a file's text as UTF-8 with \n after each line, and a copy of its start.
func (r *reader) open(input Input) (text io.Reader, head string, err error) {
	if input.Size > r.MaxBytes {
		return nil, "", r.tooLarge()
	}
	rest := transform.NewReader(&source{text: input.Text, reader: r}, unicode.BOMOverride(transform.Nop))
	start, err := io.ReadAll(io.LimitReader(rest, headSize))
	if head = string(start); len(head) < headSize {
		head = unfence(head)
	}
	if text = io.MultiReader(strings.NewReader(head), rest); !strings.Contains(strings.TrimRight(head, "\n"), "\n") && strings.Contains(head, "\r") {
		text, head = oldMacText{text}, strings.ReplaceAll(head, "\r", "\n")
	}
	return text, head, cmp.Or(err, refuseBinary(head[:min(len(head), 8)]))
}

func (r *reader) tooLarge() error {
	return fmt.Errorf("it is over the limit of %d MiB; keep only the sites and columns that matter", r.MaxBytes>>20)
}

// source holds a file to the limit on size, and tells the reader if it could not be read to its end.
type source struct {
	text   io.Reader
	reader *reader
	size   int64
}

func (s *source) Read(buffer []byte) (int, error) {
	n, err := s.text.Read(buffer)
	if s.size += int64(n); s.size > s.reader.MaxBytes {
		err = s.reader.tooLarge()
	}
	if !errors.Is(err, io.EOF) {
		s.reader.fail(err)
	}
	return n, err
}

// oldMacText turns each \r into \n.
type oldMacText struct{ io.Reader }

func (t oldMacText) Read(buffer []byte) (int, error) {
	n, err := t.Reader.Read(buffer)
	copy(buffer, bytes.ReplaceAll(buffer[:n], []byte("\r"), []byte("\n")))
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
