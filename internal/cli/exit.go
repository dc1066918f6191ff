package cli

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus"
)

const (
	exitFailure = 1
	exitUsage   = 2

	// Shells report this plus its number for a command that a signal ended.
	exitSignalled   = 128
	exitInterrupted = exitSignalled + int(syscall.SIGINT)
)

// exitError ends the process with a chosen status. With no cause, nothing is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// usageErrorf reports a command line that cannot be right, whatever the state of the world.
func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// action adapts a command's body to cobra. Its errors are failures, unless they choose a status,
// which sets them apart from the usage errors that cobra raises before the body runs.
func action(body func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := body(cmd, args)
		if _, chosen := errors.AsType[*exitError](err); err == nil || chosen {
			return err
		}
		if errors.Is(err, caucus.ErrConfig) {
			return &exitError{exitUsage, err}
		}
		return &exitError{exitFailure, err}
	}
}

// explain turns a command's outcome into an exit status and at most one line for the user.
func explain(cmd *cobra.Command, err error) (status int, message string) {
	if err == nil {
		return 0, ""
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		if exit.status == exitUsage {
			return exitUsage, nameVariables(err.Error(), cmd.Flags())
		}
		return exit.status, err.Error()
	}
	cause, suggestions, _ := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if suggestions != "" {
		return exitUsage, fmt.Sprintf("%s; did you mean %s?", cause, strings.Join(strings.Fields(suggestions), " or "))
	}
	return exitUsage, fmt.Sprintf("%s; see '%s --help'", cause, cmd.CommandPath())
}
