package redis_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func asUser(name, url string) string {
	_, rest, _ := strings.Cut(url, "@")
	return "redis://" + name + ":pw@" + rest
}

// documented returns the grants in the manual that a pattern matches.
func documented(t *testing.T, pattern string) string {
	manual, err := os.ReadFile("../../docs/stores.md")
	must(t, err)
	return regexp.MustCompile(pattern).FindString(string(manual))
}

func useEveryCall(t *testing.T, url string) {
	t.Helper()
	store := servertest.Open(t, url, stores.Options{})
	lasting := put("a", "k")
	lasting.Expires = 1 << 50
	must(t, store.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{{Kind: stores.Absent, Space: "a", Key: lasting.Key}}, Writes: []stores.Write{lasting}}))
	must(t, store.Get(t.Context(), []stores.Key{{Space: "a", Bytes: lasting.Key}}, func(int, stores.Entry) error { return nil }))
	_, err := store.Scan(t.Context(), []stores.Range{{Space: "a"}}, func(int, stores.Entry) (bool, error) { return true, nil })
	must(t, err)
	_, err = store.Count(t.Context(), stores.Range{Space: "a"})
	must(t, err)
	_, err = store.Spaces(t.Context())
	must(t, err)
	must(t, store.DropSpace(t.Context(), "a"))
}

func TestUserWithoutDangerousCommandsIsToldTheGrants(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	do := admin(t, server)
	url := asUser("app", server.BaseURL())
	do("ACL SETUSER app on >pw ~* +@all -@dangerous")
	wantError(t, tryOpen(t, url, stores.Options{}), "+info, and +config|get")
	do("ACL SETUSER app +info")
	wantError(t, tryOpen(t, url, stores.Options{}), "+config|get")
	useEveryCall(t, url+"?durability=relaxed")
	do("ACL SETUSER app +config|get")
	useEveryCall(t, url)
}

func TestDocumentedGrantsAreEnough(t *testing.T) {
	grant := "ACL SETUSER narrow on >pw " + documented(t, `~kvmap:default:.*`)
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.New(t, engine)
		admin(t, server)(grant)
		useEveryCall(t, asUser("narrow", server.BaseURL()))

		cluster := servertest.SharedCluster(t, engine, 3, 1)
		for _, node := range cluster.Nodes() {
			_, err := node.Do(strings.Fields(grant + " " + documented(t, `(\+cluster\|\w+ ?)+`))...)
			must(t, err)
		}
		useEveryCall(t, asUser("narrow", cluster.BaseURL())+"?durability=relaxed")
	})
}
