package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestSessionLastsWhileItIsUsed(t *testing.T) {
	const want = `1.2s later: ada is logged in
1.2s later: ada is logged in
2.4s later: the session has ended
`
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(t.Context(), &out, "mem:"); err != nil || out.String() != want {
			t.Errorf("got error %v and\n%swant\n%s", err, &out, want)
		}
	})
}
