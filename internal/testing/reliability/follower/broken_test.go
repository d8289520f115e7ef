package follower

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// flaw is a way to break a store. It strikes once.
type flaw string

const (
	sound           flaw = "is sound"
	losesAppend     flaw = "commits without the append"
	appendsTwice    flaw = "appends twice"
	appendsAlone    flaw = "appends without the writes"
	skipsEntry      flaw = "skips an entry"
	reordersEntries flaw = "reorders entries"
	readsEndLate    flaw = "reads the end of the log after the snapshot"
)

type broken struct {
	wrapper
	armed flaw
	// write makes more commits.
	write func()
}

func (s *broken) strikes(f flaw) bool {
	if s.armed != f {
		return false
	}
	s.armed = sound
	return true
}

func (s *broken) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.Store.Commit(ctx, &stores.Batch{Checks: b.Checks}); err != nil {
		return err // the flaw is kept for a commit that will be applied
	}
	altered := *b
	switch {
	case len(b.Appends) == 0:
	case s.strikes(losesAppend):
		altered.Appends = nil
	case s.strikes(appendsTwice):
		altered.Appends = slices.Repeat(b.Appends, 2)
	case s.strikes(appendsAlone):
		altered.Writes = []stores.Write{{Space: "elsewhere", Key: []byte("k")}}
	}
	return s.Store.Commit(ctx, &altered)
}

// FollowLog keeps the positions in order, so only the contents show the flaw.
func (s *broken) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return func(yield func(stores.LogEntry, error) bool) {
		var held []stores.LogEntry
		for e, err := range s.wrapper.FollowLog(ctx, start) {
			if err == nil && s.strikes(skipsEntry) {
				continue
			}
			held = append(held, e)
			if err == nil && s.armed == reordersEntries && len(held) < 20 {
				continue
			}
			if s.strikes(reordersEntries) {
				slices.Reverse(held)
			}
			for _, e := range held {
				if !yield(e, err) {
					return
				}
			}
			held = nil
		}
	}
}

func (s *broken) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	snapshot, err := s.wrapper.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return brokenSnapshot{Snapshot: snapshot, store: s}, nil
}

type brokenSnapshot struct {
	stores.Snapshot
	store *broken
}

func (s brokenSnapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	isEnd := func(k stores.Key) bool { return string(k.Bytes) == stores.LogEndKey }
	if !slices.ContainsFunc(keys, isEnd) || !s.store.strikes(readsEndLate) {
		return s.Snapshot.Get(ctx, keys, visit)
	}
	s.store.write()
	return s.store.Get(ctx, keys, visit)
}

func TestTheCheckCatchesAStoreThat(t *testing.T) {
	for _, f := range []flaw{sound, losesAppend, appendsTwice, appendsAlone, skipsEntry, reordersEntries, readsEndLate} {
		t.Run(string(f), func(t *testing.T) {
			err := followBroken(t, f)
			if f == sound {
				must(t, err)
			} else if !errors.Is(err, errDiverged) {
				t.Errorf("got %v, want the replica to diverge", err)
			}
		})
	}
}

func followBroken(t *testing.T, f flaw) error {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	defer cancel()
	store := &broken{wrapper: wrapper{memory.New()}}
	from, err := newSource(ctx, store)
	must(t, err)
	defer from.db.Close()
	r, err := openReplica(ctx, "mem:", func(event) {})
	must(t, err)
	defer r.db.Close()

	random := rand.New(rand.NewPCG(*seed, 0))
	store.write = func() {
		for range 100 {
			must(t, from.write(ctx, random))
		}
	}
	store.write()
	store.armed = f
	_, err = r.cursor(ctx, from)
	must(t, err)
	store.write()
	return r.catchUp(ctx, from)
}
