package redis_test

import (
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// captureLog returns a function that reads what the default logger has been given.
func captureLog(t *testing.T) func() string {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	logger := slog.Default()
	writer := log.Writer()
	slog.SetDefault(slog.New(slog.NewTextHandler(file, nil)))
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(writer)
		must(t, file.Close())
	})
	return func() string {
		text, err := os.ReadFile(file.Name())
		must(t, err)
		return string(text)
	}
}

func TestFailedSweepIsLoggedAndSparesOtherSpaces(t *testing.T) {
	logged := captureLog(t)
	server := servertest.New(t, servertest.Redis)
	do := admin(t, server)
	do("SADD kvmap:default:expiring foreign")
	do("SET kvmap:default:expiry:foreign text")
	store := servertest.Open(t, server.BaseURL(), stores.Options{})
	expired := put("a", "k")
	expired.Expires = 1
	must(t, commit(t, store, expired))
	eventually(t, "the failure is logged", func() bool { return strings.Contains(logged(), "kvmap:default:expiry:foreign") })
	eventually(t, "the other space is swept", func() bool { return do("HLEN kvmap:default:values:a") == "0" })
}

func TestSweepsReportHowManyTheyRemoved(t *testing.T) {
	const n = 2500 // more than one request removes
	store := servertest.Open(t, servertest.New(t, servertest.Redis).BaseURL(), stores.Options{})
	var removed atomic.Int64
	stores.ReportTo(store, func(a stores.Activity) {
		if a.Op != "sweep" || a.Err != nil || a.Entries == 0 {
			t.Errorf("%+v", a)
		}
		removed.Add(int64(a.Entries))
	})
	writes := make([]stores.Write, n)
	for i := range writes {
		writes[i] = put("a", strconv.Itoa(i))
		writes[i].Expires = 1
	}
	must(t, commit(t, store, writes...))
	eventually(t, "all are reported", func() bool { return removed.Load() == n })
}
