package browsertest

import (
	"context"
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// Phone gives the page the width and the touch screen of a phone.
func (p Page) Phone() {
	p.t.Helper()
	p.do("become a phone", chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// Type gives an element the focus, and presses keys. Package chromedp/kb names those that are no letters.
func (p Page) Type(selector, keys string) {
	p.t.Helper()
	p.do("type into "+selector, chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

// Hover moves the mouse to a point of an element, given as shares of its width and height.
func (p Page) Hover(selector string, across, down float64) {
	p.t.Helper()
	x, y := p.reveal(selector, across, down)
	p.do("hover over "+selector, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

// Tap touches such a point with a finger.
func (p Page) Tap(selector string, across, down float64) {
	p.t.Helper()
	x, y := p.reveal(selector, across, down)
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	for _, touch := range []input.DispatchTouchEventParams{
		{Type: input.DispatchTouchEventTypeTouchStart, TouchPoints: []*input.TouchPoint{{X: x, Y: y}}},
		{Type: input.DispatchTouchEventTypeTouchEnd, TouchPoints: []*input.TouchPoint{}},
	} {
		if _, err := chromedp.Call(ctx, input.DispatchTouchEvent, touch); err != nil {
			p.t.Fatalf("tap %s: %v", selector, err)
		}
	}
}

// reveal scrolls a point of an element to the middle of the window, and returns where it then is.
func (p Page) reveal(selector string, across, down float64) (x, y float64) {
	p.t.Helper()
	place := p.Eval(fmt.Sprintf(`(async () => {
		const element = document.querySelector(%q);
		const point = () => { const box = element.getBoundingClientRect(); return [box.left + %v * box.width, box.top + %v * box.height]; };
		for (let outer = element.parentElement; outer; outer = outer.parentElement) outer.scrollBy(point()[0] - innerWidth * 0.7, point()[1] - innerHeight / 2);
		await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
		return point().join(" ");
	})()`, selector, across, down))
	if _, err := fmt.Sscan(place, &x, &y); err != nil {
		p.t.Fatalf("%s is at %q: %v", selector, place, err)
	}
	return x, y
}
