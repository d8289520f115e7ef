package browsersuite

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	waitLimit    = time.Minute
	pollInterval = 20 * time.Millisecond
)

// tab drives one tab as a user would. Its methods wait for what they expect, and end the test if it does not come.
type tab struct {
	t    *testing.T
	ctx  context.Context
	site *site
	// refusalsExpected allows the console's reports of API calls that failed, and of the tab's icon, which Chromium asks for at each view.
	refusalsExpected bool
}

// firstTab returns the tab that the tests take in turn, since opening one is slow.
func firstTab(t *testing.T, s *site) *tab {
	t.Helper()
	ctx, stop := context.WithCancel(chromium(t))
	b := watchTab(ctx, t, s, stop)
	t.Cleanup(func() {
		b.run("sessionStorage.clear(); localStorage.clear()")
		b.run("history.replaceState(null, '', '#')") // an editor with unsaved typing would ask before it goes
		b.do(chromedp.Navigate("about:blank"))
	})
	return b
}

func secondTab(t *testing.T, s *site) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium(t))
	return watchTab(ctx, t, s, closeTab)
}

// watchTab collects a tab's console and requests. When the test ends it calls stop, which cancels ctx, and checks them.
func watchTab(ctx context.Context, t *testing.T, s *site, stop func()) *tab {
	t.Helper()
	b := &tab{t: t, ctx: ctx, site: s}
	b.do(chromedp.EmulateViewport(1280, 800))
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	check(t, err)

	messages := chromedp.Console(ctx)
	requests := chromedp.Events(ctx, network.RequestWillBeSent)
	var logged []chromedp.ConsoleMessage
	var requested []string
	var listeners sync.WaitGroup
	listeners.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			logged = append(logged, message)
		}
	})
	listeners.Go(func() {
		for event, err := range requests {
			if err != nil {
				return
			}
			requested = append(requested, event.Request.URL)
		}
	})
	t.Cleanup(func() {
		stop()
		listeners.Wait()
		b.checkConsole(logged)
		b.checkRequests(requested)
	})
	return b
}

func (b *tab) checkConsole(messages []chromedp.ConsoleMessage) {
	for _, m := range messages {
		refusal := m.Source == "network" && (strings.HasPrefix(m.URL, b.site.url+"api/") || strings.HasSuffix(m.URL, "logo.svg"))
		if m.Type == chromedp.ConsoleDebug || refusal && b.refusalsExpected {
			continue
		}
		b.t.Errorf("the console has %v (%s:%d)", m, m.URL, m.Line+1)
	}
}

func (b *tab) checkRequests(urls []string) {
	if !slices.Contains(urls, b.site.url+"assets/main.js") {
		b.t.Errorf("the page's script is not among the requests: %v", urls)
	}
	for _, url := range urls {
		if !strings.HasPrefix(url, b.site.url) || strings.Contains(url, "s3cret") {
			b.t.Errorf("the page requested %s", url)
		}
	}
}

// signedIn opens the page by the link that kvmap ui prints.
func signedIn(t *testing.T, s *site) *tab {
	t.Helper()
	b := firstTab(t, s)
	b.do(chromedp.Navigate(s.url + "#token=" + token))
	b.sees("h1", "Overview")
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) run(script string) {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script+"; true"))
	check(b.t, err)
}

// visit goes to a fragment, and waits until the old view has gone.
func (b *tab) visit(fragment string) {
	b.t.Helper()
	b.run(fmt.Sprintf("window.oldView = document.querySelector('#view > *'); location.hash = %q", fragment))
	b.until("!oldView.isConnected")
}

// press sends each key's text with its keydown, as a keyboard does.
// chromedp.KeyEvent sends it apart, and so types a key that the page took as a shortcut.
func (b *tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down := events[0]
		up := events[len(events)-1]
		if len(modifiers) == 0 {
			down.Text = events[1].Text
		}
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			chromedp.KeyModifiers(modifiers...)(event)
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			check(b.t, err)
		}
	}
}

// click clicks the middle of an element with the mouse, once it is enabled and nothing covers it.
func (b *tab) click(selector string) {
	b.t.Helper()
	var point []float64
	b.eventually(selector+" to take a click", func() bool {
		var err error
		point, err = chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(`{
			const element = document.querySelector(%q);
			element.scrollIntoView({ block: "nearest", inline: "nearest" });
			const { x, y, width, height } = element.getBoundingClientRect();
			const point = [x + width / 2, y + height / 2];
			!element.disabled && element.contains(document.elementFromPoint(...point)) ? point : [];
		}`, selector)))
		return err == nil && len(point) == 2
	})
	b.do(chromedp.MouseClickXY(point[0], point[1]))
}

// replace puts text in place of a control's text.
func (b *tab) replace(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.run("document.activeElement.select()")
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(b.t, err)
}

func (b *tab) eventually(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			page, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](
				"[location.hash, document.activeElement.cloneNode().outerHTML, document.body.innerText.slice(0, 2000)].join('\\n')"))
			b.t.Fatalf("gave up waiting for %s (%v). The URL, focus and page are:\n%s", what, err, page)
		}
	}
}

// until waits for a JavaScript condition. One that throws, as during a reload, does not hold yet.
func (b *tab) until(condition string) {
	b.t.Helper()
	b.eventually(condition, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && holds
	})
}

// sees waits for a visible element that matches the selector and has all the texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	condition := "e.checkVisibility()"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.textContent.includes(%q)", text)
	}
	b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => %s)", selector, condition))
}

func (b *tab) counts(selector string, want int) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

func (b *tab) focuses(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

func (b *tab) hasValue(selector, want string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q).value === %q", selector, want))
}

// matches waits for a table's count of the records that match.
func (b *tab) matches(records int) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector('#position strong').textContent === '%d records'", records))
}

// startsWithKey waits for a table whose first row has the key.
func (b *tab) startsWithKey(key string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector('#cell-1-0').textContent === %q", key))
}
