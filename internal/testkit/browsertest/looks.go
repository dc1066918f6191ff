package browsertest

import (
	"context"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Screen sets the window's width, and the colour scheme that the browser prefers: "light" or "dark".
func (p Page) Screen(width int64, scheme string) {
	p.t.Helper()
	p.do("resize", chromedp.EmulateViewport(width, 844))
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
		p.t.Fatalf("prefer %s: %v", scheme, err)
	}
	p.Eval(`new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))`)
}

// Picture saves the whole page as name.png in the directory that CAUCUS_TEST_PICTURES names, if it is set.
func (p Page) Picture(name string) {
	p.t.Helper()
	dir := os.Getenv("CAUCUS_TEST_PICTURES")
	if dir == "" {
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	png, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
	}
	if err != nil {
		p.t.Fatalf("picture %s: %v", name, err)
	}
}

// Visit loads another URL in the same tab.
func (p Page) Visit(url string) {
	p.t.Helper()
	p.do("open "+url, chromedp.Navigate(url))
}
