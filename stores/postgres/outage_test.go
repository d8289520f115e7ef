package postgres_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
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
