package postgres_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestARefusedConnectionIsReportedOnce(t *testing.T) {
	own := servertest.New(t, servertest.Postgres)
	store := open(t, strings.Replace(own.URL(), "sslmode=disable", "sslmode=prefer", 1))
	own.Stop()
	_, _ = store.Spaces(t.Context()) // it may still find a connection that was open
	_, err := store.Spaces(t.Context())
	if !errors.Is(err, syscall.ECONNREFUSED) || strings.Count(err.Error(), "connection refused") != 1 {
		t.Fatalf("got %v", err)
	}
}

func TestAPoolerTellsAnOutageFromAWrongPassword(t *testing.T) {
	own := servertest.New(t, servertest.Postgres)
	pooler := servertest.NewPgBouncer(t, own.Addr)
	store := open(t, pooler.URL())
	_, err := stores.Open(t.Context(), strings.Replace(pooler.URL(), "@", "x@", 1), stores.Options{})
	if err == nil || errors.Is(err, stores.ErrUnavailable) {
		t.Errorf("with a wrong password: got %v", err)
	}
	pooler.Stop()
	if _, err := store.Spaces(t.Context()); !errors.Is(err, stores.ErrUnavailable) {
		t.Errorf("with the pooler stopped: got %v, want ErrUnavailable", err)
	}
}
