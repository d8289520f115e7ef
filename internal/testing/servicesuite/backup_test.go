package servicesuite_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func backupPath(t *testing.T) string { return filepath.Join(t.TempDir(), "backup.db") }

func wantFiles(t *testing.T, dir string, n int) {
	t.Helper()
	files, err := os.ReadDir(dir)
	want(t, err, nil)
	if len(files) != n {
		t.Fatalf("the directory has %v, want %d files", files, n)
	}
}

func TestBackupKeepsUnregisteredEntitiesExpiryAndCounters(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		store := place.Open(t)
		sessions := register[session](t, newDB(t, store))
		kept := &session{Until: time.Now().Add(time.Hour)}
		deleted := &session{}
		want(t, sessions.Put(ctx, kept, deleted), nil)
		want(t, sessions.Delete(ctx, deleted.ID), nil)

		path := backupPath(t)
		want(t, newDB(t, store).Backup(ctx, path), nil)
		wantFiles(t, filepath.Dir(path), 1)
		info, err := os.Stat(path)
		want(t, err, nil)
		if info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the file has the mode %v", info.Mode())
		}

		file, err := stores.Open(ctx, path, stores.Options{})
		want(t, err, nil)
		restored := register[session](t, newDB(t, file))
		var expiries []int64
		_, err = file.Scan(ctx, []stores.Range{{Space: "sessions"}}, func(_ int, e stores.Entry) (bool, error) {
			expiries = append(expiries, e.Expires)
			return true, nil
		})
		want(t, err, nil)
		if len(expiries) != 1 || time.UnixMilli(expiries[0]).Sub(kept.Until).Abs() > time.Millisecond {
			t.Errorf("got the expiry times %v, want %v", expiries, kept.Until)
		}
		_, err = restored.Get(ctx, kept.ID)
		want(t, err, nil)
		added := &session{}
		want(t, restored.Put(ctx, added), nil)
		if added.ID <= deleted.ID {
			t.Errorf("the key %d was given after %d", added.ID, deleted.ID)
		}
	})
}

const accountCount = 300

// transfer moves money between the two ends of the entity, which a backup reads at different times.
func transfer(ctx context.Context, db *mapper.DB, accounts *mapper.Collection[account, int64], amount int) error {
	return db.Update(ctx, func(ctx context.Context) error {
		return accounts.Put(ctx, &account{ID: 1, Balance: amount}, &account{ID: accountCount, Balance: -amount})
	})
}

func TestBackupBesideAWriterIsOfOneMoment(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		db := newDB(t, place.Open(t))
		accounts := register[account](t, db)
		_, err := accounts.Import(ctx, func(yield func(*account, error) bool) {
			for id := int64(1); id <= accountCount && yield(&account{ID: id}, nil); {
				id++
			}
		})
		want(t, err, nil)

		writing, stop := context.WithCancel(ctx)
		var writer sync.WaitGroup
		writer.Go(func() {
			for amount := 1; writing.Err() == nil; amount++ {
				if err := transfer(ctx, db, accounts, amount); err != nil {
					t.Error(err)
					return
				}
			}
		})
		path := backupPath(t)
		err = db.Backup(ctx, path)
		stop()
		writer.Wait()
		want(t, err, nil)

		restored := openFile(t, path)
		all, err := register[account](t, restored).Where().OrderBy("Balance").List(ctx)
		want(t, err, nil)
		if len(all) != accountCount || all[0].Balance != -all[len(all)-1].Balance {
			t.Fatalf("the index has %d accounts, from %v to %v", len(all), all[0], all[len(all)-1])
		}
	})
}

// restless has no snapshots, and calls change after each scan of the accounts.
type restless struct {
	stores.Store
	change func()
}

func (s *restless) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	scanned, err := s.Store.Scan(ctx, ranges, visit)
	if s.change != nil && ranges[0].Space == "accounts" {
		s.change()
	}
	return scanned, err
}

func TestBackupWithoutSnapshotsGivesUpOnAStoreThatKeepsChanging(t *testing.T) {
	store := mock.NewStore()
	writer := newDB(t, store)
	accounts := register[account](t, writer)
	amount := 0
	db := newDB(t, &restless{Store: store.Reopen(), change: func() {
		amount++
		want(t, transfer(t.Context(), writer, accounts, amount), nil)
	}})
	path := backupPath(t)
	want(t, db.Backup(t.Context(), path), mapper.ErrConflict)
	wantFiles(t, filepath.Dir(path), 0)
}

func TestBackupRefusesPathsThatWouldDoHarm(t *testing.T) {
	ctx := t.Context()
	t.Chdir(t.TempDir())
	db := openFile(t, "live.db")
	want(t, os.WriteFile("taken", []byte("mine"), 0o600), nil)
	for path, kind := range map[string]error{
		"live.db":           mapper.ErrExists,
		"taken":             mapper.ErrExists,
		".":                 mapper.ErrExists,
		"live.db-kvmap-log": mapper.ErrInvalid,
		"sqlite:saved":      mapper.ErrInvalid,
		"backups/":          mapper.ErrInvalid,
		"live.db-wal/.":     mapper.ErrInvalid,
		"":                  mapper.ErrInvalid,
		"missing/saved":     fs.ErrNotExist,
	} {
		if err := db.Backup(ctx, path); !errors.Is(err, kind) {
			t.Errorf("%q: got %v, want %v", path, err, kind)
		}
	}
	want(t, db.Close(), nil)
	want(t, db.Backup(ctx, "saved"), mapper.ErrClosed)
	wantFiles(t, ".", 2)
}

func TestBackupRefusesADamagedRecord(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		db := newDB(t, store)
		register[session](t, db)
		damage := stores.Write{Space: "sessions", Key: []byte{0x15, 1}, Value: []byte("not a record")}
		want(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{damage}}), nil)
		path := backupPath(t)
		want(t, db.Backup(t.Context(), path), mapper.ErrCorrupt)
		wantFiles(t, filepath.Dir(path), 0)
	})
}

type note struct {
	_  struct{} `kv:"entity=notes,changes"`
	ID int64    `kv:"key"`
}

func firstChange(t *testing.T, notes *mapper.Collection[note, int64], cursor string) (key int64, _ error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for change, err := range notes.Watch(ctx, cursor) {
		return change.Key, err
	}
	return 0, nil
}

func TestACursorMissesNoChangeInARestoredBackup(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		db := newDB(t, place.Open(t))
		notes := register[note](t, db)
		start, err := notes.Position(ctx)
		want(t, err, nil)
		want(t, notes.Put(ctx, &note{ID: 1}), nil)
		path := backupPath(t)
		want(t, db.Backup(ctx, path), nil)
		want(t, notes.Put(ctx, &note{ID: 2}), nil)
		ahead, err := notes.Position(ctx)
		want(t, err, nil)

		restored := register[note](t, openFile(t, path))
		own, err := restored.Position(ctx)
		want(t, err, nil)
		want(t, restored.Put(ctx, &note{ID: 3}, &note{ID: 4}), nil)
		if key, err := firstChange(t, restored, own); key != 3 {
			t.Errorf("from its own position: got %d and %v", key, err)
		}
		if key, err := firstChange(t, restored, start); key != 1 && !errors.Is(err, mapper.ErrTooOld) {
			t.Errorf("from before the backup: got %d and %v", key, err)
		}
		want(t, errorOf(firstChange(t, restored, ahead)), mapper.ErrTooOld)
	})
}
