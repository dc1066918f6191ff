package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/caucus/caucus/internal/job/guard"
	"github.com/caucus/caucus/internal/job/tree"
)

// shownOutput is how many characters of a failed check's output its error holds.
const shownOutput = 160

// Check returns a health check that runs a line of the shell. Its error ends with the check's last output.
func (r *Runner) Check(line string, timeout time.Duration) (func(context.Context) error, error) {
	command, err := guard.Find(tree.Shell(line))
	if err != nil {
		return nil, err
	}
	command.Env, command.Check = r.config.Env, true
	return func(ctx context.Context) error {
		result, err := r.guard.Run(ctx, guard.For(timeout), guard.Plan{Work: command})
		if err != nil {
			return err
		}
		const shellNotFound = 127
		switch err = failure(command, result.Work); {
		case err == nil:
			return nil
		case result.Work.Expired:
			err = tooSlow(timeout)
		case result.Work.Status == shellNotFound:
			err = fmt.Errorf("%w; check that the command exists, or start a URL with http://", err)
		}
		return withOutput(err, result.Work.Output)
	}, nil
}

// CheckURL returns a health check that passes on a 2xx answer. Its error ends with the answer's body.
func CheckURL(url string, timeout time.Duration) func(context.Context) error {
	client := &http.Client{
		// A check is of this host as a new client finds it: no proxy, no old connection, no redirect.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, tooSlow(timeout))
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return errors.Unwrap(err) // without the URL, which may hold a key
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusMultipleChoices {
			return nil
		}
		body, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status is reason enough
		return withOutput(fmt.Errorf("HTTP status %d", response.StatusCode), string(body))
	}
}

func tooSlow(timeout time.Duration) error { return fmt.Errorf("the check took more than %v", timeout) }

// withOutput adds the end of the output as one line of plain text, since it goes to logs and terminals on other hosts.
func withOutput(err error, output string) error {
	words := strings.FieldsFunc(strings.ToValidUTF8(output, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	text := []rune(strings.Join(words, " "))
	if len(text) == 0 {
		return err
	}
	if len(text) > shownOutput {
		text = append([]rune("..."), text[len(text)-shownOutput:]...)
	}
	return fmt.Errorf("%w: %s", err, string(text))
}
