package browsersuite

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

var stopChromium = func() {}

func TestMain(m *testing.M) {
	code := m.Run()
	stopChromium()
	os.Exit(code)
}

// startChromium starts the one browser of the suite. chromedp gives it a fresh profile, and --no-sandbox only as root.
var startChromium = sync.OnceValues(func() (context.Context, error) {
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(),
		chromedp.ExecPath("chromium"),
		chromedp.Flag("headless", true),
		chromedp.Flag("disable-gpu", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-first-run", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("disable-back-forward-cache", true),
	)
	ctx, _ := chromedp.NewContext(allocator)
	stopChromium = func() {
		_ = chromedp.Cancel(ctx) // the allocator kills a browser that does not close
		stopAllocator()
	}
	return ctx, chromedp.Do(ctx)
})

// chromium returns the browser's context, or skips the test.
func chromium(t *testing.T) context.Context {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need a browser")
	}
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("KVMAP_REQUIRE_SERVERS") != "1" {
		t.Skip("chromium is not on the PATH: apt-get install chromium")
	}
	ctx, err := startChromium()
	check(t, err)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
