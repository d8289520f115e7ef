package postgres_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

func TestCounterIsAddedToOnceWhenAPoolerLosesItsServer(t *testing.T) {
	for name, refusal := range map[string]pgproto3.ErrorResponse{
		"pgcat":     {Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "58000"},
		"Supavisor": {Severity: "FATAL", Code: "XX000"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			reply, err := refusal.Encode(nil)
			must(t, err)
			proxy := servertest.NewProxy(t, server(t))
			// Unprepared, each commit has its SQL for the proxy to go by.
			db, err := mapper.Open(ctx, proxy.URL()+"&default_query_exec_mode=exec")
			must(t, err)
			defer func() { must(t, db.Close()) }()
			counters, err := kv.OpenCounters(ctx, db, "balances")
			must(t, err)
			_, err = counters.Add(ctx, "ada", 0)
			must(t, err)

			proxy.Drop(servertest.Drop{Marker: []byte("INSERT INTO"), Answered: true, Reply: reply})
			if _, err := counters.Add(ctx, "ada", 100); !errors.Is(err, mapper.ErrUnknownOutcome) {
				t.Errorf("got %v, want ErrUnknownOutcome", err)
			}
			if sum, err := counters.Add(ctx, "ada", 1); sum != 101 || err != nil {
				t.Errorf("got %d and %v, want 101", sum, err)
			}
		})
	}
}
