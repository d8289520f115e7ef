package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// snapshot opens one, and skips the case on a store that has none. The end of the case closes it.
func (s *harness) snapshot() stores.Snapshot {
	s.Helper()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel() // the snapshot must outlive it
	snapshot, err := stores.OpenSnapshot(ctx, s.store)
	s.skipUnless(!errors.Is(err, stores.ErrNoSnapshots), "a Snapshotter")
	s.must("Snapshot", err)
	s.Cleanup(func() { s.must("Close of a snapshot", snapshot.Close()) })
	return snapshot
}

// contents returns a space's values by their keys, after checking that a scan in pages, a get and a count agree.
func contents(ctx context.Context, snapshot stores.Snapshot, space string) (map[string]string, error) {
	scanned := map[string]string{}
	keys := []stores.Key{keyOf(space, "added later")}
	r := stores.Range{Space: space, Limit: 2}
	for more := true; more; more = r.Resume != nil {
		results, err := snapshot.Scan(ctx, []stores.Range{r}, func(_ int, e stores.Entry) (bool, error) {
			scanned[string(e.Key)] = string(e.Value)
			keys = append(keys, keyOf(space, string(e.Key)))
			return true, nil
		})
		if err != nil {
			return nil, err
		}
		r.Resume = results[0].Resume
	}
	got := map[string]string{}
	err := snapshot.Get(ctx, keys, func(i int, e stores.Entry) error {
		got[string(keys[i].Bytes)] = string(e.Value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	n, err := snapshot.Count(ctx, stores.Range{Space: space})
	if err != nil {
		return nil, err
	}
	if n != len(scanned) || !maps.Equal(got, scanned) {
		return nil, fmt.Errorf("a scan found %v, a get %v and a count %d", scanned, got, n)
	}
	return scanned, nil
}

func (s *harness) wantContents(snapshot stores.Snapshot, space string, want map[string]string) {
	s.Helper()
	got, err := contents(s.ctx, snapshot, space)
	s.must("reading a snapshot", err)
	if !maps.Equal(got, want) {
		s.Fatalf("the snapshot has %v in %s, want %v", got, space, want)
	}
}

// wantRefusal demands the same error of each of a snapshot's reads.
func (s *harness) wantRefusal(ctx context.Context, snapshot stores.Snapshot, want error) {
	s.Helper()
	s.wantError("Get", snapshot.Get(ctx, []stores.Key{keyOf(home, "a")}, func(int, stores.Entry) error { return nil }), want)
	_, err := snapshot.Scan(ctx, []stores.Range{{Space: home}}, func(int, stores.Entry) (bool, error) { return true, nil })
	s.wantError("Scan", err, want)
	_, err = snapshot.Count(ctx, stores.Range{Space: home})
	s.wantError("Count", err, want)
	_, err = snapshot.Spaces(ctx)
	s.wantError("Spaces", err, want)
}

func snapshotsIgnoreLaterCommits(s *harness) {
	empty := s.snapshot()
	s.write(put(home, "a", "1"), put(home, "b", "1"), put(home, "c", "1"), put("emptied", "a", "1"))
	first := s.snapshot()
	s.write(put(home, "a", "2"), put(home, "added later", "2"), put("new", "a", "2"))
	s.write(stores.Write{Space: home, Key: []byte("b"), Delete: true}, stores.Write{Space: "emptied", Key: []byte("a"), Delete: true})

	s.wantContents(empty, home, nil)
	s.wantContents(first, home, map[string]string{"a": "1", "b": "1", "c": "1"})
	s.wantContents(first, "emptied", map[string]string{"a": "1"})
	s.wantContents(first, "new", nil)
	s.wantContents(first, "never", nil)
	spaces, err := first.Spaces(s.ctx)
	s.must("Spaces", err)
	if !slices.IsSorted(spaces) || !slices.Contains(spaces, home) || !slices.Contains(spaces, "emptied") {
		s.Fatalf("the snapshot's spaces are %q, want emptied and %s among them, in order", spaces, home)
	}
	s.must("Close", empty.Close())
	s.wantContents(s.snapshot(), home, map[string]string{"a": "2", "added later": "2", "c": "1"})
	s.verifyAll()
}

// droppedSpaceIsKeptOrSnapshotLost allows for an engine whose schema has no versions.
func droppedSpaceIsKeptOrSnapshotLost(s *harness) {
	s.write(put(home, "a", "1"))
	for _, writtenAgain := range []bool{true, false} {
		snapshot := s.snapshot()
		want := map[string]string{"a": "1"}
		s.drop(home)
		if writtenAgain {
			s.write(put(home, "a", "1"))
		}
		got, err := contents(s.ctx, snapshot, home)
		if errors.Is(err, stores.ErrSnapshotLost) {
			s.wantRefusal(s.ctx, snapshot, stores.ErrSnapshotLost)
		} else if err != nil || !maps.Equal(got, want) {
			s.Fatalf("after DropSpace the snapshot has %v, with error %v, want %v or ErrSnapshotLost", got, err, want)
		}
		s.must("Close", snapshot.Close())
	}
}

func snapshotsStopTheClock(s *harness) {
	for lifetime := 100 * time.Millisecond; ; lifetime *= 2 {
		deadline := time.Now().Add(lifetime)
		s.write(putUntil(home, "a", "brief", deadline.UnixMilli()), putUntil(home, "b", "expired", longAgo))
		snapshot := s.snapshot()
		if time.Until(deadline) < 2*time.Millisecond {
			s.must("Close", snapshot.Close())
			continue
		}
		time.Sleep(time.Until(deadline) + 2*time.Millisecond)
		s.write(put(home, "c", "may cause a sweep"))
		s.wantContents(snapshot, home, map[string]string{"a": "brief"})
		s.wantContents(s.snapshot(), home, map[string]string{"c": "may cause a sweep"})
		return
	}
}

func snapshotsAreSharedBesideAWriter(s *harness) {
	const readers = 4
	want := map[string]string{"a": "0", "b": "0", "c": "0"}
	s.write(put(home, "a", "0"), put(home, "b", "0"), put(home, "c", "0"))
	snapshot := s.snapshot()
	var running sync.WaitGroup
	defer running.Wait()
	for range readers {
		running.Go(func() {
			for range 10 {
				if got, err := contents(s.ctx, snapshot, home); err != nil || !maps.Equal(got, want) {
					s.Errorf("the snapshot has %v, with error %v, want %v", got, err, want)
					return
				}
			}
		})
	}
	for i := range 10 {
		s.write(put(home, "a", strconv.Itoa(i+1)))
	}
}

// manySnapshotsHoldNothingUp opens more than any pool has connections. A store may refuse the surplus.
func manySnapshotsHoldNothingUp(s *harness) {
	s.write(put(home, "a", "0"))
	snapshots := []stores.Snapshot{s.snapshot()}
	for i := 1; i < 40; i++ {
		s.write(put(home, "a", strconv.Itoa(i)))
		snapshot, err := stores.OpenSnapshot(s.ctx, s.store)
		if errors.Is(err, stores.ErrNoSnapshots) {
			break
		}
		s.must("Snapshot", err)
		snapshots = append(snapshots, snapshot)
	}
	s.write(put(home, "a", "last"))
	s.verifyAll()
	for i, snapshot := range snapshots {
		s.wantContents(snapshot, home, map[string]string{"a": strconv.Itoa(i)})
		s.must("Close", snapshot.Close())
	}
	s.wantContents(s.snapshot(), home, map[string]string{"a": "last"})
}

func snapshotsAreReadFromAVisit(s *harness) {
	s.write(put(home, "a", "1"), put(home, "b", "2"))
	want := map[string]string{"a": "1", "b": "2"}
	snapshot := s.snapshot()
	visits := 0
	visit := func(_ int, e stores.Entry) error {
		visits++
		s.wantContents(snapshot, home, want)
		if want[string(e.Key)] != string(e.Value) {
			return fmt.Errorf("after a nested read, the entry is %q: %q", e.Key, e.Value)
		}
		return nil
	}
	s.must("Get", snapshot.Get(s.ctx, []stores.Key{keyOf(home, "a"), keyOf(home, "b")}, visit))
	_, err := snapshot.Scan(s.ctx, []stores.Range{{Space: home}}, func(i int, e stores.Entry) (bool, error) { return true, visit(i, e) })
	s.must("Scan", err)
	if visits != 4 {
		s.Fatalf("%d visits, want 4", visits)
	}
}

func snapshotsOutliveFailedReads(s *harness) {
	s.write(put(home, "a", "1"), put(home, "b", "2"))
	snapshot := s.snapshot()
	done, cancel := context.WithCancel(s.ctx)
	cancel()
	s.wantRefusal(done, snapshot, context.Canceled)
	_, err := stores.OpenSnapshot(done, s.store)
	s.wantError("Snapshot", err, context.Canceled)
	errStop := errors.New("stop")
	_, err = snapshot.Scan(s.ctx, []stores.Range{{Space: home}}, func(int, stores.Entry) (bool, error) { return true, errStop })
	s.wantError("Scan", err, errStop)
	s.wantContents(snapshot, home, map[string]string{"a": "1", "b": "2"})
}

func closeEndsSnapshots(s *harness) {
	s.write(put(home, "a", "1"))
	closed := s.snapshot()
	open := s.snapshot()
	s.must("Close", closed.Close())
	s.must("a second Close", closed.Close())
	s.wantRefusal(s.ctx, closed, stores.ErrClosed)
	s.wantContents(open, home, map[string]string{"a": "1"})

	s.must("the store's Close", s.store.Close())
	s.wantRefusal(s.ctx, open, stores.ErrClosed)
	_, err := stores.OpenSnapshot(s.ctx, s.store)
	s.wantError("Snapshot", err, stores.ErrClosed)
}
