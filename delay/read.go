package delay

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/caucus/caucus/delay/internal/parse"
)

// MaxFileSize is the most bytes that [Read] takes.
const MaxFileSize = 1 << 30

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
	// Format is "a matrix", "an edge list", "JSON" or "GraphML".
	Format string
	// Column is where the figures came from. It is empty if there was no header or no choice.
	Column string
	// Notes tell what was assumed, merged or left out, a line each.
	Notes []string
}

// Read reads a network from a matrix or an edge list (separated by commas, semicolons, tabs or spaces,
// or in Markdown), from JSON or from GraphML, whichever the content is.
//
// Sites are matched by label, whatever its case or accents; a matrix without labels names them from 1.
// Figures are milliseconds unless a cell, a header or a title gives a unit. Blank, N/A, negative and
// zero figures mean "not measured", and a pair given more than once takes the median.
func Read(input io.Reader, options ReadOptions) (*Network, Reading, error) {
	var size int64
	if file, ok := input.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	}
	found, err := parse.Read(input, parse.Options{
		Column: options.Column, Links: options.Kind == Links, Size: size, MaxBytes: MaxFileSize, MaxSites: MaxSites, MaxFigure: MaxFigure,
	})
	if err != nil {
		return nil, Reading{}, err
	}
	if found.Links {
		options.Kind = Links
	}
	network, err := NewNetwork(options.Kind, found.Names)
	if err != nil {
		return nil, Reading{}, err
	}
	for i, figure := range found.Cells {
		if figure > 0 {
			network.Set(i/len(found.Names), i%len(found.Names), time.Duration(figure))
		}
	}
	return network, Reading{found.Format, found.Column, found.Notes}, nil
}

// ReadFile is [Read] on a file. Its errors name the file.
func ReadFile(path string, options ReadOptions) (network *Network, reading Reading, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		network, reading, err = Read(file, options)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, Reading{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return network, reading, nil
}
