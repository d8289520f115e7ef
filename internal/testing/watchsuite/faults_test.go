package watchsuite_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/format/logentry"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// onMock runs a test with a fake clock.
func onMock(t *testing.T, test func(t *testing.T, store *mock.Store, c *notes)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		test(t, store, register[note](t, newDB(t, store)))
	})
}

func entryOf(t *testing.T, store stores.Store) *catalog.Entity {
	t.Helper()
	return must(catalog.Load(t.Context(), store, "notes"))(t)[0]
}

// appendRaw appends to the log of notes, behind the mapper's back.
func appendRaw(t *testing.T, store stores.Store, value []byte, expires time.Time) {
	t.Helper()
	ok(t, store.Commit(t.Context(), &stores.Batch{
		Writes:  []stores.Write{{Space: "other", Key: []byte("key")}},
		Appends: []stores.Append{{Log: entryOf(t, store).LogSpace(), Value: value, Expires: expires.UnixMilli()}},
	}))
}

func TestChangesAreKeptForTheRetention(t *testing.T) {
	onMock(t, func(t *testing.T, _ *mock.Store, c *notes) {
		empty := position(t, c)
		put(t, c, 1, "old")
		afterOld := position(t, c)
		time.Sleep(time.Hour)
		logged(t, c, "", "1 ->old")
		put(t, c, 2, "new")

		time.Sleep(time.Minute)
		logged(t, c, "", "2 ->new")
		logged(t, c, empty, "1 ->old", "2 ->new")
		time.Sleep(10 * time.Minute)
		watch(t, c, empty).ends(mapper.ErrTooOld, "expired")
		logged(t, c, afterOld, "2 ->new")

		end := position(t, c)
		time.Sleep(48 * time.Hour)
		put(t, c, 3, "newest")
		logged(t, c, end, "3 ->newest")
		logged(t, c, "", "3 ->newest")
	})
}

func TestWatchFromTheOldestPassesAGapAmongExpiringEntries(t *testing.T) {
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		old := logentry.Header{Kind: logentry.Changes, Time: time.Now().Add(-65 * time.Minute).UnixMilli()}
		appendRaw(t, store, logentry.Seal(logentry.Begin(nil, old)), time.Now().Add(10*time.Second))
		appendRaw(t, store, logentry.Seal(logentry.Begin(nil, old)), time.Now().Add(time.Second))
		put(t, c, 1, "a")
		time.Sleep(2 * time.Second)
		logged(t, c, "", "1 ->a")
	})
}

func TestExpiryIsNoChange(t *testing.T) {
	type session struct {
		_     struct{}  `kv:"entity=sessions,changes"`
		ID    int64     `kv:"key"`
		Until time.Time `kv:"expires"`
	}
	synctest.Test(t, func(t *testing.T) {
		c := register[session](t, newDB(t, mock.NewStore()))
		ok(t, c.Put(t.Context(), &session{ID: 1, Until: time.Now().Add(time.Minute)}))
		from := position(t, c)
		time.Sleep(time.Hour)
		ok(t, c.Delete(t.Context(), 1))
		equal(t, position(t, c), from)
		ok(t, c.Put(t.Context(), &session{ID: 1}))
		equal(t, watch(t, c, from).next().Old, nil)
	})
}

func TestARerunLogsOnce(t *testing.T) {
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		store.On(mock.Commit).Times(3).Conflict()
		put(t, c, 1, "a")
		logged(t, c, "", "1 ->a")
	})
}

func TestWatchRidesOutAnOutage(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		ok(t, c.Put(t.Context(), &note{ID: 1, Text: "a"}, &note{ID: 2, Text: "b"}))
		store.On(mock.Get).WithBookkeeping().Times(5).Fail(mapper.ErrUnavailable)
		w := watch(t, c, "")
		w.expect("1 ->a", "2 ->b")
		equal(t, strings.Count(log.String(), "cannot reach the store"), 1)

		put(t, c, 3, "c")
		store.On(mock.Scan).Times(5).Fail(mapper.ErrUnavailable)
		w.expect("3 ->c")
		equal(t, strings.Count(log.String(), "cannot reach the store"), 2)

		put(t, c, 4, "d")
		store.On(mock.Scan).Fail(errRefused)
		w.ends(errRefused, "notes")
	})
}

func TestWatchFromTheOldestReportsWhatExpiredDuringAnOutage(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		put(t, c, 1, "expired before")
		time.Sleep(2 * time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Hour)
		defer cancel()
		go func() {
			time.Sleep(time.Minute)
			store.On(mock.Scan).Times(5000).Fail(mapper.ErrUnavailable) // with a second or two between them
			if err := c.Put(ctx, &note{ID: 2, Text: "missed"}); err != nil {
				t.Error(err)
			}
		}()
		for _, err := range c.Watch(ctx, "") {
			fails(t, err, mapper.ErrTooOld, "expired")
		}
	})
}

func TestAWatcherOfAnEmptyLogNoticesThatItWasReplaced(t *testing.T) {
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		waiting := firstError(t.Context(), c, position(t, c))
		synctest.Wait()
		// The watcher's next read is held up until the reset entry has gone with its log.
		store.On(mock.Get).In(entryOf(t, store).LogSpace()).Delay(time.Second)
		from := mock.NewStore()
		register[note](t, newDB(t, from))
		ok(t, storecopy.Copy{From: core.New(from), To: core.New(store), Overwrite: true}.Run(t.Context(), nil))
		fails(t, <-waiting, mapper.ErrTooOld, "replaced the records")
	})
}

func TestACursorIntoALostCommitIsTooOld(t *testing.T) {
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		restored := mock.NewStore()
		ok(t, storecopy.Mirror(t.Context(), core.New(store), core.New(restored)))
		ok(t, c.Put(t.Context(), &note{ID: 1, Text: "a"}, &note{ID: 2, Text: "b"}))
		cursors := watch(t, c, "").expect("1 ->a", "2 ->b")

		c = register[note](t, newDB(t, restored))
		for range 2 {
			for _, cursor := range cursors {
				watch(t, c, cursor).ends(mapper.ErrTooOld, "restored")
			}
			ok(t, c.Put(t.Context(), &note{ID: 3, Text: "c"}, &note{ID: 4, Text: "d"}))
		}
	})
}

func TestADamagedEntryEndsTheWatch(t *testing.T) {
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		put(t, c, 1, "a")
		appendRaw(t, store, []byte(strings.Repeat("damaged ", 9)), time.Now().Add(time.Hour))
		w := watch(t, c, "")
		w.expect("1 ->a")
		w.ends(mapper.ErrCorrupt, "change log is damaged")
	})
}

func TestADamagedRecordStopsNoWatcher(t *testing.T) {
	onMock(t, func(t *testing.T, store *mock.Store, c *notes) {
		for _, id := range []int64{1, 2} {
			damage := stores.Write{Space: "notes", Key: tuple.AppendInt(nil, id), Value: []byte("damaged")}
			ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{damage}}))
		}
		put(t, c, 1, "repaired")
		ok(t, c.Delete(t.Context(), 2))
		w := watch(t, c, "")
		w.expect("1 ->repaired")
		deleted := w.next()
		equal(t, *deleted.Old, note{ID: 2})
		equal(t, deleted.New, nil)
	})
}
