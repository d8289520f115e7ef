package main

import (
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

func TestUsersAreJoinedAcrossThreeShards(t *testing.T) {
	cluster := servertest.NewCluster(t, servertest.Redis, 3, 0)
	var out strings.Builder
	if err := run(t.Context(), cluster.URL(), &out); err != nil {
		t.Fatal(err)
	}
	const want = `by key: Ada in Prague
by key: Ada in London
by key: Eva in Oslo
by key: Eva in Lima
by scan: Bob in Brno
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
	for _, node := range cluster.Primaries {
		if keys, err := node.Do("KEYS", "*"); err != nil || !strings.Contains(keys, ":users:") && !strings.Contains(keys, ":addresses:") {
			t.Errorf("a shard has the keys %q and the error %v, want some of the records", keys, err)
		}
	}
}
