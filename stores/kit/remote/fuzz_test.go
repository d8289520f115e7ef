package remote_test

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// FuzzURL only parses. It connects to nothing.
func FuzzURL(f *testing.F) {
	f.Add("redis://user:p%40ss@a:1,[::1]/2?namespace=n&durability=relaxed&tls=true")
	f.Add("etcd://u:p/ss@host?max_txn_ops=1;")
	f.Fuzz(func(t *testing.T, text string) {
		_, query, _ := strings.Cut(text, "?")
		if params, _ := url.ParseQuery(query); params.Has("tls_ca") || params.Has("tls_cert") || params.Has("tls_key") {
			t.Skip("it names a file to read")
		}
		u, err := remote.ParseURL(text, "1", "max_txn_ops")
		if err != nil {
			if !errors.Is(err, stores.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		for _, addr := range u.Addrs {
			if host, _, err := net.SplitHostPort(addr); err != nil || host == "" || !strings.Contains(text, host) {
				t.Fatalf("the address %q: %v", addr, err)
			}
		}
	})
}
