package browsersuite

import (
	"flag"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
)

var picturePath = flag.String("picture", "", "write the README's picture to this `file`")

func TestThePictureIsSmall(t *testing.T) {
	const maxBytes = 200_000
	b := signedIn(t, serve(t, newShop(t).db, true))
	b.do(chromedp.EmulateViewport(1280, 640))
	b.sees("#sidebar a", "products", "6")
	b.visit("#/entity/orders?where=Status%3Dshipped&where=Total%3E%3D20&order=-Placed&limit=25")
	b.matches(56)
	b.sees(".plan", "Indexed")
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	check(t, err)
	if len(picture) > maxBytes {
		t.Fatalf("the picture has %d bytes", len(picture))
	}
	if *picturePath != "" {
		check(t, os.WriteFile(*picturePath, picture, 0o600))
	}
}
