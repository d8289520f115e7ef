package redis_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

func setValue(t *testing.T, store stores.Store, value string) error {
	return commit(t, store, stores.Write{Space: "a", Key: []byte("k"), Value: []byte(value)})
}

func awaitReplication(t *testing.T, sentinel *servertest.Sentinel) {
	t.Helper()
	must(t, sentinel.Replica.Await(1, "before", "HVALS", "kvmap:test1:values:a"))
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := servertest.NewSentinel(t)
	direct := servertest.Open(t, sentinel.Primary.URL()+"&durability=relaxed", stores.Options{})
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{sentinel.Addr},
		Password:    servertest.Password,
		Sentinel:    rueidis.SentinelOption{MasterSet: servertest.MasterSet, Password: servertest.SentinelPassword},
	})
	must(t, err)
	defer client.Close()
	borrowed, err := redis.New(t.Context(), client, redis.Config{Namespace: "test1", Relaxed: true})
	must(t, err)
	defer func() { must(t, borrowed.Close()) }()
	must(t, setValue(t, borrowed, "before"))
	awaitReplication(t, sentinel)

	must(t, sentinel.Failover())
	must(t, sentinel.Primary.Await(1, "role:slave", "INFO", "replication"))
	eventually(t, "the application's client writes again", func() bool { return setValue(t, borrowed, "after") == nil })
	must(t, sentinel.Replica.Await(1, "after", "HVALS", "kvmap:test1:values:a"))
	wantEveryCallRefused(t, direct, "master_set")
}

func TestSentinelURLFindsTheNewPrimary(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *servertest.Node){
		"switchover": func(*testing.T, *servertest.Node) {},
		"crash":      func(_ *testing.T, primary *servertest.Node) { primary.Kill() },
		"hang":       func(t *testing.T, primary *servertest.Node) { on(t, primary, "CLIENT PAUSE 600000") },
	} {
		t.Run(name, func(t *testing.T) {
			sentinel := servertest.NewSentinel(t)
			down, err := servertest.FreeAddr()
			must(t, err)
			storeURL := strings.Replace(sentinel.URL(), sentinel.Addr, down+","+sentinel.Addr, 1)
			writer := servertest.Open(t, storeURL, stores.Options{})
			reader := servertest.Open(t, storeURL, stores.Options{ReadOnly: true})
			must(t, setValue(t, writer, "before"))
			awaitReplication(t, sentinel)

			lose(t, sentinel.Primary)
			must(t, sentinel.Failover())
			eventually(t, "the new primary is written", func() bool {
				if setValue(t, writer, "after") != nil {
					return false
				}
				values, _ := sentinel.Replica.Do("HVALS", "kvmap:test1:values:a") // Sentinel has cut its connections
				return strings.Contains(values, "after")
			})
			eventually(t, "the new primary is read", func() bool {
				value, _ := get(reader, "k")
				return value == "after"
			})
		})
	}
}

func TestBadSentinelURLNamesTheCauseAndHidesThePasswords(t *testing.T) {
	sentinel := servertest.NewSentinel(t)
	good := sentinel.URL()
	sentinelPassword := url.QueryEscape(servertest.SentinelPassword)
	must(t, tryOpen(t, good+"&sentinel_username=default", stores.Options{}))
	for _, c := range []struct{ old, new, want string }{
		{"&durability=relaxed", "", "durability=relaxed"},
		{"master_set=" + servertest.MasterSet, "master_set=other", `"other"`},
		{"&master_set=" + servertest.MasterSet, "", "master_set"},
		{"&sentinel_password=" + sentinelPassword, "", "sentinel_password"},
		{sentinelPassword, sentinelPassword + "x", "sentinel_password"},
		{sentinelPassword, "x&s3cret", "percent-encode"},
		{url.QueryEscape(servertest.Password), "s3cret", "WRONGPASS"},
		{sentinel.Addr, sentinel.Primary.Addr, "Sentinel"},
	} {
		err := tryOpen(t, strings.Replace(good, c.old, c.new, 1), stores.Options{})
		wantError(t, err, c.want)
		if errors.Is(err, stores.ErrUnavailable) {
			t.Errorf("%v is ErrUnavailable", err)
		}
		if err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
	wantError(t, tryOpen(t, "redis://:"+sentinelPassword+"@"+sentinel.Addr, stores.Options{}), "is a Sentinel")
}

func TestSentinelAndPrimaryAreReachedOverTLS(t *testing.T) {
	plain, cert, key := servertest.NewTLSSentinel(t)
	untrusted := strings.Replace(plain, "redis:", "rediss:", 1) + "&tls_cert=" + url.QueryEscape(cert) + "&tls_key=" + url.QueryEscape(key)
	must(t, setValue(t, servertest.Open(t, untrusted+"&tls_ca="+url.QueryEscape(cert), stores.Options{}), "v"))
	wantError(t, tryOpen(t, untrusted, stores.Options{}), "unknown authority")
}
