// Package browsertest drives a page in real Chromium, for tests.
package browsertest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

// patience allows for a machine that is very busy.
const patience = 60 * time.Second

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
	page.do("open "+url, chromedp.Navigate(url))
	return page
}

func (p Page) do(what string, actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		p.t.Fatalf("%s: %v; the page reads:\n%s", what, err, p.Eval("document.body.innerText"))
	}
}

// Click clicks the first element that a selector matches, with the mouse.
func (p Page) Click(selector string) {
	p.t.Helper()
	p.do("click "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Press gives an element the focus, and presses Enter.
func (p Page) Press(selector string) {
	p.t.Helper()
	p.do("press "+selector, chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent("\r"))
}

// Await waits until a selector matches.
func (p Page) Await(selector string) {
	p.t.Helper()
	p.do("await "+selector, chromedp.WaitReady(chromedp.CSS(selector)))
}

// Text returns the text of the first element that a selector matches, once there is one.
func (p Page) Text(selector string) string {
	p.t.Helper()
	p.Await(selector)
	return p.Eval(fmt.Sprintf("document.querySelector(%q).textContent", selector))
}

// Eval returns the value of a JavaScript expression, as a string.
func (p Page) Eval(expression string) string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	script := fmt.Sprintf("(async () => String(await (%s)))()", expression)
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}
