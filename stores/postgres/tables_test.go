package postgres_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres"
)

// The server's lock table is as small as it can be, so that 600 tables overflow it.
func TestManyTablesDoNotFillTheLockTable(t *testing.T) {
	const tables = 600
	own := servertest.New(t, servertest.Postgres, "-c", "max_locks_per_transaction=10", "-c", "max_connections=12",
		"-c", "max_worker_processes=0", "-c", "max_wal_senders=0", "-c", "autovacuum=off", "-c", "fsync=off")
	url := own.BaseURL() + "&durability=relaxed"
	writer := open(t, url)
	var spaces []string
	var oneKeyEach []stores.Key
	var ranges []stores.Range
	batch := &stores.Batch{}
	for i := range tables {
		space := fmt.Sprintf("space%03d", i)
		spaces = append(spaces, space)
		oneKeyEach = append(oneKeyEach, keys(space, 1)...)
		ranges = append(ranges, stores.Range{Space: space})
		batch.Writes = append(batch.Writes, put(space, 0, 1).Writes...)
		if len(batch.Writes) == 10 {
			must(t, writer.Commit(t.Context(), batch))
			batch.Writes = nil
		}
	}

	t.Run("Spaces", func(t *testing.T) {
		got, err := open(t, url).Spaces(t.Context())
		if len(got) != tables || err != nil {
			t.Errorf("got %d spaces and the error %v, want %d", len(got), err, tables)
		}
	})
	t.Run("Get", func(t *testing.T) {
		visits := 0
		err := open(t, url).Get(t.Context(), oneKeyEach, func(int, stores.Entry) error {
			visits++
			return nil
		})
		if visits != tables || err != nil {
			t.Errorf("got %d entries and the error %v, want %d", visits, err, tables)
		}
	})
	t.Run("Scan", func(t *testing.T) {
		visits := 0
		_, err := open(t, url).Scan(t.Context(), ranges, func(i int, _ stores.Entry) (bool, error) {
			if i != visits {
				t.Errorf("visit %d is of range %d", visits, i)
			}
			visits++
			return true, nil
		})
		if visits != tables || err != nil {
			t.Errorf("got %d entries and the error %v, want %d", visits, err, tables)
		}
	})
	t.Run("the sweep", func(t *testing.T) {
		last := spaces[tables-1]
		admin := poolAt(t, own.BaseURL())
		execute(t, admin, "UPDATE kvmap_default."+last+" SET expires = 1")
		postgres.SweepOften(t)
		open(t, url)
		await(t, admin, "count(*) = 0 FROM kvmap_default."+last)
	})
}

// lines takes what a logger writes, and drops what nobody has room for.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestFailedSweepIsLoggedOnceAndSparesNoOtherSpace(t *testing.T) {
	logged := make(lines, 10)
	usual := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(logged, nil)))
	defer slog.SetDefault(usual)

	postgres.SweepOften(t)
	pool := newPool(t, "")
	store := borrow(t, pool, "unswept")
	must(t, store.Commit(t.Context(), put("broken", 0, 1)))
	execute(t, pool, "ALTER TABLE kvmap_unswept.broken DROP COLUMN expires")
	select {
	case line := <-logged:
		if !strings.Contains(line, "broken") || !strings.Contains(line, "42703") {
			t.Errorf("got %q, want the space and the cause", line)
		}
	case <-time.After(30 * time.Second):
		t.Fatal("nothing was logged")
	}

	expired := put("users", 0, 1)
	expired.Writes[0].Expires = 1
	for range 3 {
		must(t, store.Commit(t.Context(), expired))
		await(t, pool, "count(*) = 0 FROM kvmap_unswept.users")
	}
	if len(logged) > 0 {
		t.Errorf("logged again: %s", <-logged)
	}
}

func TestReadOfATableWithAnAlteredColumnIsAnError(t *testing.T) {
	pool := newPool(t, "")
	store := borrow(t, pool, "altered")
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	execute(t, pool, "ALTER TABLE kvmap_altered.users ALTER expires TYPE integer")
	if err := store.Get(t.Context(), keys("users", 1), ignore); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
}
