package teststores

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

const aerospikeVariable = "KVMAP_AEROSPIKE_URL"

// prefixesInUse has the numbers of the set prefixes that running tests hold. A namespace has
// room for a few thousand sets, dropped ones included, so tests use the same prefixes again.
var prefixesInUse sync.Map

// aerospikeURL returns the URL of an empty store on the server that the environment names.
func aerospikeURL(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need a server")
	}
	if os.Getenv(aerospikeVariable) == "" {
		t.Skipf("set %s to aerospike://HOST/NAMESPACE", aerospikeVariable)
	}
	u, err := url.Parse(os.Getenv(aerospikeVariable))
	if err != nil {
		t.Fatalf("%s is not a URL", aerospikeVariable)
	}
	program, _, _ := strings.Cut(filepath.Base(os.Args[0]), ".") // packages are tested in parallel
	params := u.Query()
	params.Set("durability", "relaxed")
	params.Set("prefix", fmt.Sprintf("kvmap-test-%.16s-%d", program, borrowPrefix(t)))
	u.RawQuery = params.Encode()
	if err := dropAllSpaces(t, u.String()); err != nil {
		t.Fatal(err)
	}
	return u.String()
}

// borrowPrefix returns the lowest number that is free, and frees it when the test ends.
func borrowPrefix(t testing.TB) int {
	for n := 0; ; n++ {
		if _, taken := prefixesInUse.LoadOrStore(n, true); !taken {
			t.Cleanup(func() { prefixesInUse.Delete(n) })
			return n
		}
	}
}

func dropAllSpaces(t testing.TB, url string) error {
	store, err := stores.Open(t.Context(), url, stores.Options{})
	if err != nil {
		return err
	}
	spaces, err := store.Spaces(t.Context())
	for _, space := range spaces {
		err = errors.Join(err, store.DropSpace(t.Context(), space))
	}
	return errors.Join(err, store.Close())
}
