package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/servertest"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/postgres"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func server(t testing.TB) *servertest.Server { return servertest.Shared(t, servertest.Postgres) }

func open(t testing.TB, url string) stores.Store {
	t.Helper()
	return servertest.Open(t, url, stores.Options{})
}

// newPool returns an application's pool on the shared server.
func newPool(t testing.TB, params string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), server(t).BaseURL()+params)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, server(t).URL()) })
}

func TestFaults(t *testing.T) { servertest.RunFaults(t, servertest.Postgres) }
