package delay

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/caucus/caucus/delay/internal/parse"
)

// MaxFileSize is the most bytes that [Read] takes.
const MaxFileSize = 1 << 30

// PingFormat is the Format of a [Reading] of the output of ping or fping.
const PingFormat = parse.PingFormat

// mostJSONHeld is how much JSON is held whole before a list of records in it is read as a stream.
const mostJSONHeld = 64 << 20

// ReadOptions settle what a file cannot say for itself. The zero value suits most files of pings.
type ReadOptions struct {
	// Kind says what the figures mean. GraphML always holds [Links].
	Kind Kind
	// Column picks among several figures for each pair, by its header or its position from 1.
	// By default it is the one whose header means the typical delay.
	Column string
}

// Reading tells how a file was understood. Show it, so that a wrong guess does not pass unseen.
type Reading struct {
	// Format is "a matrix", "an edge list", "JSON", "GraphML" or [PingFormat], or several joined by "and".
	Format string
	// Column is where the figures came from. It is empty if there was no header or no choice.
	Column string
	// Notes tell what was assumed, merged or left out, a line each.
	Notes []string
	// Clients names the rows of a table whose rows and columns have no site in common, or the sources
	// of pings if none of them was pinged. The other sites are then the candidates.
	Clients []string
}

// File is one of the inputs of [ReadFiles].
type File struct {
	// Path is opened unless there is Content. It also names the file in errors and notes.
	Path    string
	Content io.Reader
	// Site is where the output of ping was taken. By default it is the file's name, less any
	// extension such as .txt and any word such as "ping".
	Site string
}

// Read reads a network from a matrix or an edge list (separated by commas, semicolons, tabs or spaces,
// or in Markdown), from JSON or from GraphML, whichever the content is.
//
// Sites are matched by label, whatever its case or accents; a matrix without labels names them from 1.
// Figures are milliseconds unless a cell, a header or a title gives a unit. Blank, N/A, negative and
// zero figures mean "not measured", and a pair given more than once takes the median.
func Read(input io.Reader, options ReadOptions) (*Network, Reading, error) {
	return ReadFiles([]File{{Content: input}}, options, nil)
}

// ReadFile is [Read] on a file, which may also hold the output of ping or fping. Its errors name the file.
func ReadFile(path string, options ReadOptions) (*Network, Reading, error) {
	return ReadFiles([]File{{Path: path}}, options, nil)
}

// ReadFiles reads several files, of any formats, as one network. Progress, which may be nil, is told
// what share of their bytes has been read, if their sizes are known.
func ReadFiles(files []File, options ReadOptions, progress func(share float64)) (*Network, Reading, error) {
	parser := parse.Parser{Options: parse.Options{Column: options.Column, Links: options.Kind == Links, MaxBytes: MaxFileSize, MostHeld: mostJSONHeld}}
	counter := &countingReader{progress: progress}
	for _, file := range files {
		counter.total += file.size()
	}
	var notes []string
	for _, file := range files {
		own, err := file.read(&parser, counter)
		if err != nil {
			return nil, Reading{}, file.blame(err)
		}
		for _, note := range own {
			if len(files) > 1 {
				note = fmt.Sprintf("%.60q: %s", filepath.Base(file.Path), note)
			}
			notes = append(notes, note)
		}
	}
	found, err := parser.Finish()
	if err != nil && len(files) == 1 {
		return nil, Reading{}, files[0].blame(err)
	} else if err != nil {
		return nil, Reading{}, fmt.Errorf("cannot read the %d files as one: %w", len(files), err)
	}
	return found.Network, Reading{
		strings.Join(found.Formats, " and "), strings.Join(found.Columns, ", "), slices.Concat(notes, found.Notes), found.Clients,
	}, nil
}

func (f File) read(parser *parse.Parser, counter *countingReader) (notes []string, err error) {
	if counter.input = f.Content; f.Content == nil {
		opened, err := os.Open(f.Path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		counter.input, f.Site = opened, cmp.Or(f.Site, siteOfPath(f.Path))
	}
	return parser.Read(parse.Input{Text: bufio.NewReaderSize(counter, int(min(cmp.Or(f.size(), 4096), 1<<16))), Size: f.size(), Site: f.Site})
}

// size is 0 if it is not known.
func (f File) size() int64 {
	var info fs.FileInfo
	if file, ok := f.Content.(fs.File); ok {
		info, _ = file.Stat()
	} else if f.Content == nil {
		info, _ = os.Stat(f.Path) // opening it will give the error
	}
	if info == nil || !info.Mode().IsRegular() {
		return 0
	}
	return info.Size()
}

func (f File) blame(err error) error {
	if f.Path == "" && f.Content != nil {
		return err
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read %s: %w", f.Path, err)
}

// siteOfPath finds "oslo" in oslo.txt, ping-from-oslo.log, oslo.fping and oslo/ping.txt. Other
// extensions stay, since the name may be a host's.
func siteOfPath(path string) string {
	filler := regexp.MustCompile(`(?i)^(f?pings?([-_.]|$))?(from[-_.])?|([-_.]f?pings?)?(\.(txt|text|log|out))*$`)
	site := filler.ReplaceAllString(filepath.Base(path), "")
	if slices.Contains([]string{"", "txt", "log", "out"}, site) {
		site = filepath.Base(filepath.Dir(path))
	}
	if site == "." {
		return filepath.Base(path)
	}
	return site
}

// countingReader counts the bytes of one file after another.
type countingReader struct {
	input       io.Reader
	done, total int64
	progress    func(share float64)
}

func (c *countingReader) Read(buffer []byte) (int, error) {
	n, err := c.input.Read(buffer)
	if c.done += int64(n); c.progress != nil && c.total > 0 {
		c.progress(min(float64(c.done)/float64(c.total), 1))
	}
	return n, err
}
