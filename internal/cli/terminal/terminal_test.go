package terminal

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGuardPassesTextAndNoControls(t *testing.T) {
	var out strings.Builder
	if _, err := (guard{&out}).Write([]byte("é\ufffd\t\x1b[2J\r\x7f\u009b\u202e\xff\n")); err != nil {
		t.Fatal(err)
	}
	if want := "é\ufffd\t" + `\u001b[2J\u000d\u007f\u009b\u202e\xff` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestProgressShowsOnlyWhileLongWorkLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		StartProgress(&out, "quick").Stop()
		p := StartProgress(&out, "opening")
		p.Set("copying", 3, 4)
		time.Sleep(redrawEvery * 3 / 2)
		p.Stop()
		time.Sleep(time.Minute)
		if want := "copying 3 of 4 (1s)\r" + strings.Repeat(" ", 19) + "\r"; out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	})
}
