package browsertest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// Type gives an element the focus, and presses keys. Package chromedp/kb names those that are no letters.
func (p Page) Type(selector, keys string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("%s?.focus(), document.activeElement === %[1]s", first(selector)))
	p.do("type into "+selector, chromedp.KeyEvent(keys))
}

// Press gives an element the focus, and presses Enter.
func (p Page) Press(selector string) {
	p.t.Helper()
	p.Type(selector, "\r")
}

// Hover moves the mouse to a point of an element, given as shares of its width and height.
func (p Page) Hover(selector string, across, down float64) {
	p.t.Helper()
	x, y := p.reveal(selector, across, down)
	p.do("hover over "+selector, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

// Click clicks the middle of an element with the mouse.
func (p Page) Click(selector string) {
	p.t.Helper()
	p.aim(selector, 0.5, 0.5, func(x, y float64) { p.do("click "+selector, chromedp.MouseClickXY(x, y)) })
}

// Tap touches a point of an element with a finger.
func (p Page) Tap(selector string, across, down float64) {
	p.t.Helper()
	p.aim(selector, across, down, func(x, y float64) {
		ctx, cancel := context.WithTimeout(p.ctx, patience)
		defer cancel()
		for _, touch := range []input.DispatchTouchEventParams{
			{Type: input.DispatchTouchEventTypeTouchStart, TouchPoints: []*input.TouchPoint{{X: x, Y: y}}},
			{Type: input.DispatchTouchEventTypeTouchEnd, TouchPoints: []*input.TouchPoint{}},
		} {
			if _, err := chromedp.Call(ctx, input.DispatchTouchEvent, touch); err != nil {
				p.fail("tap "+selector, err)
			}
		}
	})
}

// aim tries until the element gets a click, since a redraw may move it away just before. The page sees only
// the first click that hits, and those that the keyboard makes.
func (p Page) aim(selector string, across, down float64, strike func(x, y float64)) {
	p.t.Helper()
	p.Eval(fmt.Sprintf(`removeEventListener("click", window.guard, true), void (window.hit = new Promise((done) => {
		let waiting = true;
		addEventListener("click", window.guard = (event) => {
			if (event.detail === 0) return;
			if (waiting && %s?.contains(event.target)) return waiting = false, done(true);
			event.preventDefault();
			event.stopPropagation();
		}, true);
	}))`, first(selector)))
	for end := time.Now().Add(patience); time.Now().Before(end); {
		strike(p.reveal(selector, across, down))
		if p.Eval(`Promise.race([hit, new Promise((done) => setTimeout(done, 2000, false))])`) == "true" {
			return
		}
	}
	p.fail("click "+selector, errors.New("every click missed it"))
}

// reveal scrolls a point of an element to the middle of the window, and returns where it then is.
func (p Page) reveal(selector string, across, down float64) (x, y float64) {
	p.t.Helper()
	place := p.When(first(selector), fmt.Sprintf(`(async () => {
		const element = %s;
		const point = () => { const box = element.getBoundingClientRect(); return [box.left + %v * box.width, box.top + %v * box.height]; };
		for (let outer = element.parentElement; outer; outer = outer.parentElement) outer.scrollBy(point()[0] - innerWidth * 0.7, point()[1] - innerHeight / 2);
		await %s;
		return point().join(" ");
	})()`, first(selector), across, down, painted))
	if _, err := fmt.Sscan(place, &x, &y); err != nil {
		p.t.Fatalf("%s is at %q: %v", selector, place, err)
	}
	return x, y
}
