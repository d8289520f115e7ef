package redis_test

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// wantEveryCallUnavailable allows each call to meet broken connections first, which leave a write unknown.
func wantEveryCallUnavailable(t *testing.T, store stores.Store) {
	t.Helper()
	for name, call := range everyCall(store) {
		eventually(t, name+" is ErrUnavailable", func() bool {
			err := call(t.Context())
			unavailable := errors.Is(err, stores.ErrUnavailable)
			if unavailable == errors.Is(err, stores.ErrUnknownOutcome) {
				t.Fatalf("%s: got %v, want either ErrUnavailable or ErrUnknownOutcome", name, err)
			}
			return unavailable
		})
	}
}

func wantOpenUnavailable(t *testing.T, url string) {
	t.Helper()
	if err := tryOpen(t, url, stores.Options{}); !errors.Is(err, stores.ErrUnavailable) {
		t.Errorf("Open: got %v, want ErrUnavailable", err)
	}
}

func TestSentinelWithoutItsPrimaryIsUnavailable(t *testing.T) {
	t.Parallel()
	sentinel := servertest.NewSentinel(t)
	store := servertest.Open(t, sentinel.URL(), stores.Options{})
	sentinel.Replica.Kill()
	sentinel.Primary.Kill()
	wantEveryCallUnavailable(t, store)
	wantOpenUnavailable(t, sentinel.URL())
	sentinel.Kill()
	wantOpenUnavailable(t, sentinel.URL())
}

func TestClusterThatIsDownIsUnavailable(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewCluster(t, servertest.Redis, 1, 0)
	store := servertest.Open(t, cluster.URL(), stores.Options{})
	on(t, cluster.Primaries[0], "CLUSTER FLUSHSLOTS")
	wantEveryCallUnavailable(t, store)
	cluster.Primaries[0].Kill()
	wantEveryCallUnavailable(t, store)
	wantOpenUnavailable(t, cluster.URL())
}
