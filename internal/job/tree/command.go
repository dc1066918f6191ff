// Package tree starts commands, and follows each with all its descendants until they are gone.
//
// On Linux a tree is everything that descends from its command, however it forks. On macOS it is the
// command's process group, and on Windows a job object.
package tree

import (
	"bytes"
	"io"
	"os"
	"slices"
	"time"
)

// Command is what a tree grows from.
type Command struct {
	Path      string
	Args, Env []string
	// Stdin is what the command reads, unless it is in the foreground.
	Stdin []byte
	// Foreground is set by [Command.InForeground].
	Foreground bool
	// Group is the process group to join. With 0, the command gets its own.
	Group int
	// Check marks a command that does no work under a term. The end of its output is kept instead
	// of shown, and a process of unknown origin is never counted as its.
	Check bool
	// Line is the whole command line on Windows, where programs parse their own.
	Line string
}

// InForeground gives the command the calling process's stdin and terminal.
func (c Command) InForeground() Command {
	c.Foreground, c.Group = true, foregroundGroup()
	return c
}

// Exit is how a command's own process ended.
type Exit struct {
	// Status is what a shell would report: 128 plus its number for a signal.
	Status   int
	Signaled bool
	// Leftovers is set if it left other processes running.
	Leftovers bool
}

const (
	outputLimit = 1024
	// outputWait bounds the wait for the end of the output, whose pipe may have been passed out of the tree.
	outputWait = 100 * time.Millisecond
)

// progress is what a Tree has on every system.
type progress struct {
	exited, gone chan struct{}
	exit         Exit
	output       chan string // nil unless the command is a check
}

func newProgress() progress { return progress{exited: make(chan struct{}), gone: make(chan struct{})} }

// Exited is closed when the command's own process has ended.
func (p *progress) Exited() <-chan struct{} { return p.exited }

// Gone is closed when no process of the tree is left.
func (p *progress) Gone() <-chan struct{} { return p.gone }

// Exit waits for the command's own process.
func (p *progress) Exit() Exit {
	<-p.exited
	return p.exit
}

// Output returns the end of what a check wrote. Call it once, when the tree is gone.
func (p *progress) Output() string {
	if p.output == nil {
		return ""
	}
	select {
	case output := <-p.output:
		return output
	case <-time.After(outputWait):
		return ""
	}
}

// openStreams returns the command's standard streams, and what to call once it has started or failed to.
func (p *progress) openStreams(c Command) (streams []*os.File, release func(), err error) {
	streams = []*os.File{os.Stdin, os.Stdout, os.Stderr}
	var opened []*os.File
	release = func() {
		for _, file := range opened {
			_ = file.Close() // the command has its own copies
		}
	}
	if !c.Foreground {
		if streams[0], err = openInput(c.Stdin); err != nil {
			return nil, nil, err
		}
		opened = append(opened, streams[0])
	}
	if c.Check {
		output, input, err := os.Pipe()
		if err != nil {
			release()
			return nil, nil, err
		}
		streams[1], streams[2], opened = input, input, append(opened, input)
		p.output = make(chan string, 1)
		go func() { p.output <- tail(output) }()
	}
	return streams, release, nil
}

func openInput(data []byte) (*os.File, error) {
	if len(data) == 0 {
		return os.Open(os.DevNull)
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer input.Close()
		_, _ = io.Copy(input, bytes.NewReader(data)) // the command need not read it all
	}()
	return output, nil
}

func tail(pipe io.ReadCloser) string {
	defer pipe.Close()
	var kept []byte
	for buffer := make([]byte, 4*outputLimit); ; {
		size, err := pipe.Read(buffer)
		kept = append(kept, buffer[:size]...)
		kept = slices.Delete(kept, 0, max(0, len(kept)-outputLimit)) // in place, so that much output makes no garbage
		if err != nil {
			return string(kept)
		}
	}
}

// killUntil repeats kill until gone holds, since a tree can fork while it is being killed. It slows
// down for a process that will not die, such as one stuck on a disk. Closing wake cuts a pause short.
func killUntil(gone func() bool, kill func(), wake <-chan struct{}) {
	for began := time.Now(); !gone(); {
		kill()
		select {
		case <-wake:
		case <-time.After(min(time.Millisecond+time.Since(began)/4, time.Second)):
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
