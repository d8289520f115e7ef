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

// prefixes has the numbers of those in use. A namespace has room for a few
// thousand sets, dropped ones included, so tests use the same prefixes again.
var prefixes sync.Map

func aerospikeURL(t testing.TB) string {
	t.Helper()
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
	if err := empty(t, u.String()); err != nil {
		t.Fatal(err)
	}
	return u.String()
}

func borrowPrefix(t testing.TB) int {
	for n := 0; ; n++ {
		if _, taken := prefixes.LoadOrStore(n, true); !taken {
			t.Cleanup(func() { prefixes.Delete(n) })
			return n
		}
	}
}

func empty(t testing.TB, url string) error {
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
