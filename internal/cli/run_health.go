package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/job/child"
)

// healthBackstop is when a check's guard kills it, should this process be too stalled to time it out.
const healthBackstop = 5 * time.Second

// shellNotFound is a shell's status for a command that it cannot find.
const shellNotFound = 127

// healthCheck returns the check that --health describes, or nil if there is none.
func healthCheck(target string, processes *processes) (func(context.Context) error, error) {
	switch scheme, _, _ := strings.Cut(strings.ToLower(target), "://"); {
	case target == "":
		return nil, nil
	case scheme == "http" || scheme == "https":
		return urlCheck(target)
	}
	shell := []string{"/bin/sh", "-c", target}
	if runtime.GOOS == "windows" {
		shell = []string{"cmd", "/C", target}
	}
	// The check has a guard of its own, so its processes never mix with the command's or pile up.
	runner, err := processes.prepare(child.Command{Args: shell})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		status, err := runner.Run(ctx, child.For(healthBackstop))
		switch {
		case err != nil || status == 0:
			return err
		case status == shellNotFound:
			return fmt.Errorf("%w; check that the command exists, or start a URL with http://", endedError(status))
		}
		return endedError(status)
	}, nil
}

func urlCheck(target string) (func(context.Context) error, error) {
	if address, err := url.Parse(target); err != nil || address.Host == "" {
		return nil, usageErrorf("--health is not a valid URL; write it as http://localhost:8080/ready")
	}
	client := &http.Client{
		// A check is of this host as a new client finds it: no proxy, no old connection, no redirect.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return errors.Unwrap(err) // without the URL, which may hold a key
		}
		defer response.Body.Close()
		if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("HTTP status %d", response.StatusCode)
		}
		return nil
	}, nil
}
