package all_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestEverySchemeIsRegistered(t *testing.T) {
	const want = "aerospike, bolt, etcd, mem, mongodb, mongodb+srv, pebble, postgres, postgresql, redis, rediss, sqlite"
	if _, err := stores.Open(t.Context(), "unknown:", stores.Options{}); !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error that lists %s", err, want)
	}
}

// eachShared gives a test the URL of an empty store of each kind that processes
// can share.
func eachShared(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "sqlite:"+filepath.Join(t.TempDir(), "app.db")+"?namespace=app") })
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		test(t, servertest.Shared(t, engine).URL())
	})
}

func TestNamespacesFollowOneRule(t *testing.T) {
	eachShared(t, func(t *testing.T, url string) {
		base, rest, _ := strings.Cut(url, "namespace=")
		if _, others, found := strings.Cut(rest, "&"); found {
			base += others + "&"
		}
		for _, bad := range []string{"", "a.b", "a%20b", "%C3%A9", "a%zz", strings.Repeat("n", 58), "a&namespace=b", "a&durability="} {
			if _, err := stores.Open(t.Context(), base+"namespace="+bad, stores.Options{}); !errors.Is(err, stores.ErrInvalid) {
				t.Errorf("namespace=%s: got %v, want ErrInvalid", bad, err)
			}
		}
		unnamed := base[:len(base)-1]
		long := base + "namespace=" + strings.Repeat("n", 56)
		urls := []string{unnamed, base + "namespace=default", base + "namespace=Default", long + "-", long + "_"}
		for i, want := range []int64{1, 2, 1, 1, 1} {
			if got, err := visit(t.Context(), urls[i]); got != want || err != nil {
				t.Errorf("URL %d: got visit %d and error %v, want %d", i, got, err, want)
			}
		}
	})
}
