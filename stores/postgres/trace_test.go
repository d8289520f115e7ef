package postgres_test

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/tracelog"
)

func TestTracerOfTheApplicationsPoolSeesRequests(t *testing.T) {
	var events []string
	log := func(_ context.Context, _ tracelog.LogLevel, event string, _ map[string]any) {
		events = append(events, event)
	}
	config, err := pgxpool.ParseConfig(server(t).BaseURL() + "&pool_max_conns=1")
	must(t, err)
	config.ConnConfig.Tracer = &tracelog.TraceLog{Logger: tracelog.LoggerFunc(log), LogLevel: tracelog.LogLevelInfo}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(pool.Close)
	store := borrow(t, pool, "traced")
	must(t, store.Commit(t.Context(), put("users", 0, 1)))

	events = nil
	must(t, store.Get(t.Context(), keys("users", 1), ignore))
	if want := []string{"BatchQuery", "BatchClose"}; !slices.Equal(events, want) {
		t.Errorf("got the events %q, want %q", events, want)
	}
}
