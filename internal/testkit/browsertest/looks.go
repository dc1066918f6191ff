package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// painted is a promise that the page has heard of every change of size or scroll, and has been drawn since.
const painted = `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))`

// Phone gives the page the width and the touch screen of a phone.
func (p Page) Phone() {
	p.t.Helper()
	p.resize(390, chromedp.EmulateMobile, chromedp.EmulateTouch)
}

// resize waits for the new width, which reaches the page some time after the browser has agreed to it.
func (p Page) resize(width int64, options ...chromedp.EmulateViewportOption) {
	p.t.Helper()
	p.do("resize", chromedp.EmulateViewport(width, 844, options...))
	p.When(fmt.Sprintf(`matchMedia("(width: %dpx)").matches`, width), painted)
}

// Screen sets the window's width, and the colour scheme that the browser prefers: "light" or "dark".
func (p Page) Screen(width int64, scheme string) {
	p.t.Helper()
	p.resize(width)
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
		p.t.Fatalf("prefer %s: %v", scheme, err)
	}
	p.Until(fmt.Sprintf(`matchMedia("(prefers-color-scheme: %s)").matches`, scheme))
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
