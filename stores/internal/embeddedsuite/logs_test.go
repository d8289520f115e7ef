package embeddedsuite_test

import (
	"errors"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// appending returns a commit with one log entry, whose value is n.
func appending(n int, expires int64) *stores.Batch {
	return &stores.Batch{
		Writes:  []stores.Write{{Space: "s", Key: number(n)}},
		Appends: []stores.Append{{Log: "log", Value: append(number(n), number(n)...), Expires: expires}},
	}
}

func TestALogIsSweptAndGoesOnAfterReopening(t *testing.T) {
	each(t, onDisk, func(t *testing.T, url string) {
		s := open(t, url, stores.Options{})
		for n := range 3 {
			must(t, s.Commit(t.Context(), appending(n, time.Now().UnixMilli())))
		}
		must(t, s.Close())
		s = open(t, url, stores.Options{})
		embedded.HooksOf(s).SweepAll()
		if held, err := embedded.HooksOf(s).Held("log"); held != 1 || err != nil {
			t.Errorf("the engine holds %d entries of the log (%v), want only its end", held, err)
		}

		must(t, s.Commit(t.Context(), appending(3, 0)))
		third := stores.NextLogPosition([stores.LogPositionSize]byte{7: 2}, appending(2, 0).Appends[0].Value)
		for e, err := range stores.FollowLog(t.Context(), s, stores.LogStart{Log: "log", After: third[:]}) {
			must(t, err)
			if e.Value[3] != 3 {
				t.Errorf("the entry after the third is %x", e.Value)
			}
			break
		}
	})
}

// The commits after the first make their checks early, and form one group.
func TestWaitingCommitsSeeEachOthersAppends(t *testing.T) {
	each(t, schemes, func(t *testing.T, url string) {
		const commits = 4
		s := open(t, url, stores.Options{})
		hooks := embedded.HooksOf(s)
		race := func(checks []stores.Check) (applied int) {
			resume := hooks.Pause()
			done := make(chan error, commits)
			for n := range commits {
				b := appending(n, 0)
				b.Checks = checks
				go func() { done <- s.Commit(t.Context(), b) }()
			}
			for hooks.Committing()+len(done) < commits {
				time.Sleep(time.Millisecond)
			}
			must(t, resume(""))
			for range commits {
				err := <-done
				if !errors.Is(err, stores.ErrConflict) {
					must(t, err)
					applied++
				}
			}
			return applied
		}
		race([]stores.Check{{Kind: stores.Absent, Space: "s", Key: []byte("never")}}) // the store begins to note its writes
		wantCount(t, s, "log", commits+1)

		end := stores.LogEnd("log")
		end.Stamp = true
		unchanged := stores.Check{Kind: stores.Unchanged, Space: end.Space, Key: end.Bytes}
		must(t, s.Get(t.Context(), []stores.Key{end}, func(_ int, e stores.Entry) error {
			unchanged.Stamp = e.Stamp
			return nil
		}))
		if applied := race([]stores.Check{unchanged}); applied != 1 {
			t.Errorf("%d commits appended, each having checked the same end", applied)
		}
	})
}
