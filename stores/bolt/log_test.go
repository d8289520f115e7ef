package bolt_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
	"github.com/kvmap/kvmap/stores/storetest"
)

func logOf(path string) string { return path + "-kvmap-log" }

func hasLog(path string) bool {
	_, err := os.Stat(logOf(path))
	return !errors.Is(err, fs.ErrNotExist)
}

// burst commits the entries from 0 to n, one at a time, so that all but the first few are logged.
func burst(t *testing.T, s *bolt.Store, n int) {
	t.Helper()
	for i := range n {
		must(t, s.Commit(t.Context(), entries(i, 1)))
	}
}

// crash returns a copy of a store's files, as a kill would leave them.
func crash(t *testing.T, s *bolt.Store, path string) string {
	t.Helper()
	defer s.Pause()()
	left := fileWith(t, contentOf(t, path))
	if hasLog(path) {
		must(t, os.WriteFile(logOf(left), contentOf(t, logOf(path)), 0o600))
	}
	return left
}

// crashed returns a store with 20 entries, the last 16 of which are in its log.
func crashed(t *testing.T) string {
	path := tempPath(t)
	s := open(t, path)
	burst(t, s, 20)
	left := crash(t, s, path)
	if !hasLog(left) {
		t.Fatal("20 commits in a row started no log")
	}
	return left
}

// formatOf returns the version by which a release without a log decides whether to open a file.
func formatOf(t *testing.T, path string) (version uint64) {
	withBBolt(t, fileWith(t, contentOf(t, path)), func(tx *bbolt.Tx) error {
		version = tx.Bucket([]byte("\x00kvmap")).Sequence()
		return nil
	})
	return version
}

// wantWhole checks that the file at path has n entries by itself.
func wantWhole(t *testing.T, path string, n int) {
	t.Helper()
	if hasLog(path) || formatOf(t, path) != 1 {
		t.Errorf("the file has format %d, and a log: %v", formatOf(t, path), hasLog(path))
	}
	wantCount(t, open(t, fileWith(t, contentOf(t, path))), n)
}

func TestConformanceThroughTheLog(t *testing.T) {
	bolt.UseSmallTables(t)
	storetest.Run(t, func(t *testing.T) stores.Store {
		s := open(t, tempPath(t))
		for range 5 {
			must(t, s.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: "s", Key: []byte("k"), Delete: true}}}))
		}
		return s
	})
}

func TestTheFileHoldsEverythingAfterAPauseAndAfterClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempPath(t)
		s := open(t, path)
		burst(t, s, 20)
		time.Sleep(900 * time.Millisecond)
		if !hasLog(path) || formatOf(t, path) != 2 {
			t.Errorf("before the pause is over, the file has format %d, and a log: %v", formatOf(t, path), hasLog(path))
		}
		time.Sleep(200 * time.Millisecond)
		wantWhole(t, path, 20)

		burst(t, s, 40)
		must(t, s.Close())
		wantWhole(t, path, 40)
	})
}

func TestCommitsThatComeAloneStartNoLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempPath(t)
		s := open(t, path)
		for i := range 10 {
			must(t, s.Commit(t.Context(), entries(i, 1)))
			wantWhole(t, path, i+1)
			time.Sleep(2 * time.Second)
		}
	})
}

func TestEveryWayToOpenSeesTheLog(t *testing.T) {
	path := crashed(t)
	before := slices.Concat(contentOf(t, path), contentOf(t, logOf(path)))

	link := filepath.Join(t.TempDir(), "link.db")
	must(t, os.Symlink(path, link))
	reader, err := bolt.Open(t.Context(), link, stores.Options{ReadOnly: true})
	must(t, err)
	wantCount(t, reader, 20)
	must(t, reader.CheckIntegrity(t.Context()))
	var backup bytes.Buffer
	must(t, errors.Join(reader.Backup(t.Context(), &backup), reader.Close()))
	wantWhole(t, fileWith(t, backup.Bytes()), 20)

	compacted := tempPath(t)
	must(t, bolt.Compact(path, compacted))
	wantWhole(t, compacted, 20)
	if !bytes.Equal(before, slices.Concat(contentOf(t, path), contentOf(t, logOf(path)))) {
		t.Error("reading the store changed it")
	}

	wantCount(t, open(t, path), 20)
	wantWhole(t, path, 20)
}

func TestABackupBesideTheLogNeedsNone(t *testing.T) {
	s := open(t, tempPath(t))
	burst(t, s, 20)
	var backup bytes.Buffer
	must(t, s.Backup(t.Context(), &backup))
	wantWhole(t, fileWith(t, backup.Bytes()), 20)
	must(t, s.Close())
	if err := s.Backup(t.Context(), &backup); !errors.Is(err, stores.ErrClosed) {
		t.Errorf("a backup after Close gave %v", err)
	}
}

func TestAFileWithoutItsWholeLogIsRefused(t *testing.T) {
	whole := tempPath(t)
	s := open(t, whole)
	burst(t, s, 3)
	must(t, s.Close())

	for cause, spoil := range map[string]func(path string) error{
		"is missing":              func(path string) error { return os.Remove(logOf(path)) },
		"is empty":                func(path string) error { return os.Truncate(logOf(path), 0) },
		"is truncated":            func(path string) error { return os.Truncate(logOf(path), 5*4096) },
		"belongs to another file": func(path string) error { return os.Rename(logOf(crashed(t)), logOf(path)) },
		"commits of another file": func(path string) error { return os.WriteFile(path, contentOf(t, whole), 0o600) },
		"is damaged at commit 16": func(path string) error {
			log := contentOf(t, logOf(path))
			log[16*4096+100] ^= 1
			return os.WriteFile(logOf(path), log, 0o600)
		},
	} {
		path := crashed(t)
		must(t, spoil(path))
		before := contentOf(t, path)
		for _, readOnly := range []bool{true, false} {
			_, err := bolt.Open(t.Context(), path, stores.Options{ReadOnly: readOnly})
			if !errors.Is(err, stores.ErrCorrupt) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want an error with %q", err, cause)
			}
		}
		if !bytes.Equal(before, contentOf(t, path)) {
			t.Errorf("%s: the file was changed", cause)
		}
	}
}

func TestAFileCutToNothingBesideItsLogIsNotANewStore(t *testing.T) {
	path := crashed(t)
	must(t, os.Truncate(path, 0))
	for range 2 {
		if _, err := bolt.Open(t.Context(), path, stores.Options{}); !errors.Is(err, stores.ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
}

func TestALogThatWasFlushedIsRemoved(t *testing.T) {
	path := crashed(t)
	log := contentOf(t, logOf(path))
	s := open(t, path)
	must(t, errors.Join(s.DropSpace(t.Context(), "s"), s.Commit(t.Context(), entries(0, 1)), s.Close()))
	must(t, os.WriteFile(logOf(path), log, 0o600)) // as if a power cut had undone its removal
	must(t, open(t, path).Close())
	wantWhole(t, path, 1)
}

func TestANewStoreSparesTheLogOfAFileThatWasMoved(t *testing.T) {
	path := crashed(t)
	moved := tempPath(t)
	must(t, os.Rename(path, moved))
	if err := bolt.Compact(crashed(t), path); !errors.Is(err, stores.ErrInvalid) {
		t.Errorf("compacting into a path with a log gave %v", err)
	}
	s := open(t, path)
	wantCount(t, s, 0)
	burst(t, s, 10)
	must(t, os.Rename(logOf(path)+".old", logOf(moved)))
	wantCount(t, open(t, moved), 20)
}

func TestAStoreWhoseFileWasMovedLeavesItsSuccessorsLogAlone(t *testing.T) {
	path := tempPath(t)
	moved := open(t, path)
	burst(t, moved, 20)
	must(t, os.Rename(path, tempPath(t)))
	successor := open(t, path)
	burst(t, successor, 30)
	must(t, moved.DropSpace(t.Context(), "s")) // which ends its log
	burst(t, moved, 20)
	wantCount(t, open(t, crash(t, successor, path)), 30)
}

func TestCommitsGoOnWhereNoLogCanBeMade(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	must(t, os.Mkdir(logOf(path), 0o700))
	burst(t, s, 20)
	wantWhole(t, fileWith(t, contentOf(t, path)), 20)
}

func TestWritersWaitForASlowCheckpointAndReadersDoNot(t *testing.T) {
	bolt.UseSmallTables(t)
	s := open(t, tempPath(t))
	burst(t, s, 5)
	release := sync.OnceFunc(s.HoldFile(t))
	defer release()
	var committed atomic.Int64
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range 200 {
			if err := s.Commit(t.Context(), entries(5+i, 1)); err != nil {
				t.Error(err)
			}
			committed.Add(1)
		}
	})
	for committed.Load() < 20 { // most of a frozen table and half of an active one, at 4 KiB a commit
		time.Sleep(time.Millisecond)
	}
	time.Sleep(50 * time.Millisecond)
	if n := s.LoggedWrites(); n > 40 {
		t.Errorf("the tables have grown to %d writes", n)
	}
	if n, err := s.Count(t.Context(), stores.Range{Space: "s"}); n < 5+20 || err != nil {
		t.Errorf("a reader counted %d entries (%v)", n, err)
	}
	release()
	writer.Wait()
	wantCount(t, s, 205)
}

func TestDeletesAtTheHeadOfAQueueDoNotPileUp(t *testing.T) {
	s := open(t, tempPath(t))
	must(t, s.Commit(t.Context(), entries(0, 20_000)))
	for first := 0; first < 20_000; first += 100 {
		taken := entries(first, 100)
		for i := range taken.Writes {
			taken.Writes[i].Delete = true
			taken.Writes[i].Value = nil
		}
		must(t, s.Commit(t.Context(), taken))
		_, err := s.Count(t.Context(), stores.Range{Space: "s", Limit: 1})
		must(t, err)
		s.Pause()()
		if n := s.LoggedWrites(); n > 10_000 {
			t.Fatalf("each scan passes over %d deletes", n)
		}
	}
}

// model is what the space "s" should hold.
type model map[string]string

func (m model) randomBatch(random *rand.Rand) *stores.Batch {
	b := &stores.Batch{}
	for _, i := range random.Perm(300)[:1+random.IntN(20)] {
		w := stores.Write{Space: "s", Key: fmt.Appendf(nil, "%0*d", 1+i%12, i), Delete: random.IntN(3) == 0}
		delete(m, string(w.Key))
		if !w.Delete {
			w.Value = fmt.Appendf(nil, "%0*d", random.IntN(2000), random.Int())
			m[string(w.Key)] = string(w.Value)
		}
		b.Writes = append(b.Writes, w)
	}
	return b
}

func (m model) check(ctx context.Context, s stores.Store, r stores.Range) error {
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if stores.Within([]byte(key), r.Start, r.End) {
			want = append(want, key+"="+m[key])
		}
	}
	if r.Reverse {
		slices.Reverse(want)
	}
	_, err := s.Scan(ctx, []stores.Range{r}, func(_ int, e stores.Entry) (bool, error) {
		got = append(got, fmt.Sprintf("%s=%s", e.Key, e.Value))
		return true, nil
	})
	if err != nil {
		return err
	}
	n, err := s.Count(ctx, r)
	if err != nil || n != len(want) || !slices.Equal(got, want) {
		return fmt.Errorf("%+v: scanned %d entries and counted %d (%w), want %d with other contents", r, len(got), n, err, len(want))
	}
	return nil
}

func TestReadsAndRecoveryAgreeWithAModelThroughCheckpoints(t *testing.T) {
	bolt.UseSmallTables(t)
	bolt.UseSmallMap(t)
	random := rand.New(rand.NewPCG(1, 2))
	path := tempPath(t)
	s := open(t, path)
	m := model{}
	for step := range 400 {
		must(t, s.Commit(t.Context(), m.randomBatch(random)))
		start := fmt.Appendf(nil, "%0*d", random.IntN(8), random.IntN(300))
		end := fmt.Appendf(nil, "%0*d", random.IntN(4), random.IntN(300))
		must(t, m.check(t.Context(), s, stores.Range{Space: "s", Start: start, End: end, Reverse: step%2 == 0}))
		if step%150 == 149 {
			must(t, s.DropSpace(t.Context(), "s"))
			clear(m)
		}
		if step%37 == 0 {
			must(t, m.check(t.Context(), open(t, crash(t, s, path)), stores.Range{Space: "s"}))
		}
	}
	must(t, s.CheckIntegrity(t.Context()))
}

func TestReadersSeeWholeCommitsDuringCheckpoints(t *testing.T) {
	bolt.UseSmallTables(t)
	bolt.UseSmallMap(t)
	s := open(t, tempPath(t))
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	readers.Go(func() {
		for !done.Load() {
			rounds := map[byte]bool{}
			_, err := s.Scan(t.Context(), []stores.Range{{Space: "s"}}, func(_ int, e stores.Entry) (bool, error) {
				rounds[e.Value[0]] = true
				return true, nil
			})
			if err != nil || len(rounds) > 1 {
				t.Errorf("one scan saw the commits %v (%v)", rounds, err)
				return
			}
		}
	})
	for round := range byte(60) {
		b := entries(0, 400)
		for _, w := range b.Writes {
			w.Value[0] = round
		}
		must(t, s.Commit(t.Context(), b))
	}
}
