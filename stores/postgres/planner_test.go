package postgres_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

func TestBulkGetsUseTheIndexOfASmallTable(t *testing.T) {
	admin := newPool(t, "")
	url := server(t).URL() + "&pool_max_conns=1"
	table := `"kvmap_` + namespaceOf(url) + `".users`
	store := open(t, url)
	must(t, store.Commit(t.Context(), put("users", 0, 3)))
	execute(t, admin, "ANALYZE "+table)
	for range 5 {
		must(t, store.Get(t.Context(), keys("users", 3), ignore))
	}
	must(t, store.Close()) // a session reports its statistics when it ends
	await(t, admin, "idx_tup_fetch = 3 * 5 FROM pg_stat_user_tables WHERE relid = '"+table+"'::regclass")
}

func TestNoPlannerSettingIsLeftForAPoolersOtherClients(t *testing.T) {
	pooler := servertest.NewPgBouncer(t, server(t).Addr)
	store := open(t, through(t, pooler.Addr))
	must(t, store.Commit(t.Context(), put("users", 0, 3)))
	must(t, store.Get(t.Context(), keys("users", 3), ignore))
	// The pooler hands out the connection that was used last.
	other := poolAt(t, pooler.BaseURL()+"&default_query_exec_mode=exec")
	if query[string](t, other, "SHOW enable_seqscan") != "on" {
		t.Error("a setting was left on the connection")
	}
}
