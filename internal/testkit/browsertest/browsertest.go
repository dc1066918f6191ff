// Package browsertest drives a page in real Chromium, for tests. Each step waits for its effect, and
// tolerates a page that redraws meanwhile, so that no test depends on the machine's speed.
package browsertest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

const (
	// patience allows for a machine that is very busy.
	patience     = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// Page is an open tab. Its methods end the test if they fail.
type Page struct {
	t   *testing.T
	ctx context.Context
}

// Open loads a URL in a new browser, which is closed when the test ends.
func Open(t *testing.T, url string) Page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testserver.Chromium(t)), chromedp.WSURLReadTimeout(patience), chromedp.WindowSize(1280, 1000),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	page := Page{t, ctx}
	page.Visit(url)
	return page
}

// Visit loads another URL in the same tab.
func (p Page) Visit(url string) {
	p.t.Helper()
	p.do("open "+url, chromedp.Navigate(url))
}

func (p Page) do(what string, actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		p.fail(what, err)
	}
}

func (p Page) fail(what string, err error) {
	p.t.Helper()
	text, _ := p.eval("document.body.innerText")
	p.t.Fatalf("%s: %v; the page reads:\n%.3000s", what, err, text)
}

// Eval returns the value of a JavaScript expression, as a string.
func (p Page) Eval(expression string) string {
	p.t.Helper()
	value, err := p.eval(expression)
	if err != nil {
		p.fail(expression, err)
	}
	return value
}

func (p Page) eval(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	script := fmt.Sprintf("(async () => String(await (%s)))()", expression)
	return chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
}

// When waits until a condition holds, and returns what an expression gives at that very moment. An error
// counts as "not yet", since the page may be giving way to another.
func (p Page) When(condition, expression string) string {
	p.t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		value, err := p.eval(fmt.Sprintf(`(%s) ? (%s) : Promise.reject("it does not hold")`, condition, expression))
		if err == nil {
			return value
		}
		if time.Now().After(end) {
			p.fail("await "+condition, err)
		}
	}
}

// Until waits until a condition holds.
func (p Page) Until(condition string) {
	p.t.Helper()
	p.When(condition, "true")
}

// Await waits until a selector matches.
func (p Page) Await(selector string) {
	p.t.Helper()
	p.Until(first(selector))
}

// Text returns the text of the first element that a selector matches, once there is one.
func (p Page) Text(selector string) string {
	p.t.Helper()
	return p.When(first(selector), first(selector)+".textContent")
}

func first(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }
