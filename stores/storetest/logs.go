package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// These cases take a position as opaque: they only follow from it.

func (s *harness) needLogs() { s.skipUnless(s.Logs, "able to keep logs") }

func storeWithoutLogsRefusesThem(s *harness) {
	s.skipUnless(!s.Logs, "without logs")
	s.wantError("Commit of an append", s.sendAppends(nil, "a", entryOf(journal, "x")), stores.ErrUnsupported)
	s.after(nil).wantEnd("FollowLog", stores.ErrUnsupported)
	s.verifyAll()
}

func logsKeepTheOrderOfAppends(s *harness) {
	s.needLogs()
	const other = journal + "2"
	first := entryOf(journal, "a")
	sent := bytes.Clone(first.Value)
	s.must("Commit", s.sendAppends(nil, "a", first, entryOf(other, "x"), entryOf(journal, ""), entryOf(other, "y")))
	if !bytes.Equal(first.Value, sent) {
		s.Fatalf("Commit changed the value of an append")
	}
	clear(first.Value)
	s.appendTexts("\x00\xff")

	entries := s.after(nil).want("a", "", "\x00\xff")
	if !bytes.Equal(entries[0].Value, sent) {
		s.Fatalf("an entry was appended as %x, and is now %x", sent, entries[0].Value)
	}
	s.follow(stores.LogStart{Log: other}).want("x", "y")
	if spaces := s.spaces(); !slices.Contains(spaces, journal) {
		s.Fatalf("Spaces lists %q, and not the log", spaces)
	}
}

func longLogsAreWhole(s *harness) {
	s.needLogs()
	var texts []string
	for i := range 600 {
		texts = append(texts, strconv.Itoa(i))
	}
	perCommit := 50
	if s.MaxBatchOps > 0 {
		perCommit = max(1, min(perCommit, (s.MaxBatchOps-1)/2))
	}
	for chunk := range slices.Chunk(texts, perCommit) {
		s.appendTexts(chunk...)
	}
	size := 400_000
	for _, limit := range []int{s.MaxValue, s.MaxBatchBytes} {
		if limit > 0 {
			size = min(size, limit/2)
		}
	}
	for _, letter := range []string{"a", "b", "c", "d"} {
		large := strings.Repeat(letter, size)
		s.appendTexts(large)
		texts = append(texts, large)
	}
	s.after(nil).want(texts...)
}

// Each worker's commits only append, and must not fail. Then each increments one counter as it
// appends, which shows the order of the commits.
func concurrentAppendsAreInCommitOrder(s *harness) {
	s.needLogs()
	const total = 2*workers*rounds + workers*rounds
	live := s.after(nil)
	var texts []string
	followed := make(chan error, 1)
	go func() {
		for range total {
			e, err := live.read()
			if err != nil {
				followed <- err
				return
			}
			texts = append(texts, textOf(e))
		}
		followed <- nil
	}()
	func() {
		defer func() {
			if s.Failed() {
				live.cancel()
				<-followed //nolint:errcheck // the test has failed already
			}
		}()
		s.runWorkers(s.appendPairs)
		s.runWorkers(func(int) error { return s.appendCounts() })
	}()
	s.must("FollowLog beside the writers", <-followed)

	pairs, counts := texts[:2*workers*rounds], texts[2*workers*rounds:]
	var next [workers]int
	for pair := range slices.Chunk(pairs, 2) {
		var worker, round int
		_, err := fmt.Sscan(pair[0], &worker, &round)
		if err != nil || round != next[worker] || pair[1] != pair[0]+" too" {
			s.Fatalf("the entries %q are out of place in %q", pair, pairs)
		}
		next[worker]++
	}
	for i, count := range counts {
		if count != strconv.Itoa(i+1) {
			s.Fatalf("the entries of commits that counted up are in the order %q", counts)
		}
	}
	s.after(nil).want(texts...)
}

func (s *harness) appendPairs(worker int) error {
	for round := range rounds {
		text := fmt.Sprint(worker, round)
		if err := s.sendAppends(nil, numberedKey(worker), entryOf(journal, text), entryOf(journal, text+" too")); err != nil {
			return err
		}
	}
	return nil
}

func (s *harness) appendCounts() error {
	for done := 0; done < rounds; {
		value, check, err := s.readWithCheck(home, "counter")
		if err != nil {
			return err
		}
		count, _ := strconv.Atoi(value) // 0 while it is absent
		next := strconv.Itoa(count + 1)
		err = s.store.Commit(s.ctx, &stores.Batch{
			Checks:  when(check),
			Writes:  []stores.Write{put(home, "counter", next)},
			Appends: []stores.Append{entryOf(journal, next)},
		})
		if errors.Is(err, stores.ErrConflict) {
			continue
		}
		if err != nil {
			return err
		}
		done++
	}
	return nil
}

func refusedCommitsAppendNothing(s *harness) {
	s.needLogs()
	s.appendTexts("first")
	end := s.logEnd(s.store, journal)
	refused := entryOf(journal, "refused")
	s.wantError("a failed check", s.sendAppends(when(present(home, "missing")), "b", refused), stores.ErrConflict)
	s.wantError("an append without a write", s.store.Commit(s.ctx, &stores.Batch{Appends: []stores.Append{refused}}), stores.ErrInvalid)
	s.wantError("an entry without a tag", s.sendAppends(nil, "b", refused, stores.Append{Log: journal}), stores.ErrInvalid)
	s.wantError("a log with a blank in its name", s.sendAppends(nil, "b", refused, entryOf("a log", "x")), stores.ErrInvalid)
	s.wantHolds("Absent on the key of the refused commits", absent(home, "b"))
	if now := s.logEnd(s.store, journal); !bytes.Equal(now, end) {
		s.Fatalf("refused commits moved the log's end from %x to %x", end, now)
	}
	s.appendTexts("second")
	s.after(nil).want("first", "second")
}

func logEndIsChecked(s *harness) {
	s.needLogs()
	for _, state := range []string{"an empty log", "a log with entries"} {
		check := s.unchangedCheck(journal, stores.LogEndKey)
		s.must("Commit to another log", s.sendAppends(nil, "a", entryOf(journal+"2", "x")))
		s.wantHolds("the end of "+state, check)
		s.must("an append that checks the end of "+state, s.sendAppends(when(check), "a", entryOf(journal, "x")))
		s.wantFails("the end of "+state+", after an append", check)
	}
	for range rounds {
		check := s.unchangedCheck(journal, stores.LogEndKey)
		won := make([]bool, workers)
		s.runWorkers(func(worker int) error {
			err := s.sendAppends(when(check), numberedKey(worker), entryOf(journal, "x"))
			won[worker] = err == nil
			if errors.Is(err, stores.ErrConflict) {
				return nil
			}
			return err
		})
		if winners := len(slices.DeleteFunc(won, func(w bool) bool { return !w })); winners != 1 {
			s.Fatalf("%d commits appended, each having checked the same end", winners)
		}
	}
}

func logEndIsInSnapshots(s *harness) {
	s.needLogs()
	empty := s.snapshot()
	s.appendTexts("a", "b")
	if end := s.logEnd(empty, journal); len(end) != 0 {
		s.Fatalf("a snapshot from before the first append has the end %x", end)
	}
	s.must("Close of a snapshot", empty.Close())
	snapshot := s.snapshot()
	s.appendTexts("c")
	s.after(s.logEnd(snapshot, journal)).want("c")
}

func followersResumeFromEveryPosition(s *harness) {
	s.needLogs()
	texts := []string{"a", "b", "c", "d", "e", "f", "g"}
	ends := map[int][]byte{0: s.logEnd(s.store, journal)}
	appended := 0
	for _, n := range []int{1, 3, 2, 1} {
		s.appendTexts(texts[appended : appended+n]...)
		s.write(put(home, "between", "v"))
		appended += n
		ends[appended] = s.logEnd(s.store, journal)
	}
	entries := s.after(nil).want(texts...)
	s.appendTexts("h")
	texts = append(texts, "h")

	resume := func(position []byte, want []string) {
		f := s.after(position)
		f.want(want...)
		f.stop()
	}
	for i, e := range entries {
		resume(e.Before, texts[i:])
		resume(e.After, texts[i+1:])
	}
	for i, end := range ends {
		resume(end, texts[i:])
	}
}

func followersWaitForAppends(s *harness) {
	s.needLogs()
	for _, start := range []stores.LogStart{{Log: journal}, {Log: journal + "2", Oldest: true}} {
		f := s.follow(start)
		for _, text := range []string{"first", "second"} {
			e, err := f.whileWaiting(func() { s.must("Commit", s.sendAppends(nil, "a", entryOf(start.Log, text))) })
			if err != nil || textOf(e) != text {
				s.Fatalf("a waiting follower got the entry %q and error %v, want %q", textOf(e), err, text)
			}
		}
	}
}

func expiredEntriesAreAGap(s *harness) {
	s.needLogs()
	deadline := time.Now().Add(50 * time.Millisecond)
	s.appendUntil(deadline.UnixMilli(), "a")
	afterA := s.logEnd(s.store, journal)
	s.appendUntil(deadline.UnixMilli(), "b")
	afterB := s.logEnd(s.store, journal)
	time.Sleep(time.Until(deadline) + 2*time.Millisecond)

	if end := s.logEnd(s.store, journal); !bytes.Equal(end, afterB) {
		s.Fatalf("expiry moved the log's end from %x to %x", afterB, end)
	}
	s.after(afterA).wantEnd("following a log whose entries have all expired", stores.ErrTooOld)
	oldest := stores.LogStart{Log: journal, Oldest: true, After: []byte("ignored")}
	e, err := s.follow(oldest).whileWaiting(func() { s.appendUntil(inAnHour(), "c", "d") })
	if err != nil || textOf(e) != "c" {
		s.Fatalf("from the oldest of none: got the entry %q and error %v, want c", textOf(e), err)
	}

	s.after(nil).wantEnd("following from before the first entry, which has expired", stores.ErrTooOld)
	s.after(afterA).wantEnd("following from before an expired entry", stores.ErrTooOld)
	s.after(afterB).want("c", "d")
	s.after(s.follow(oldest).want("c", "d")[0].Before).want("c", "d")
}

func droppedLogsAreAGap(s *harness) {
	s.needLogs()
	s.appendTexts("a")
	afterA := s.logEnd(s.store, journal)
	s.appendTexts("b")
	afterB := s.logEnd(s.store, journal)
	waiting := s.after(afterA)
	waiting.want("b")

	_, err := waiting.whileWaiting(func() {
		s.drop(journal)
		if end := s.logEnd(s.store, journal); len(end) != 0 {
			s.Fatalf("a dropped log has the end %x", end)
		}
		s.after(afterA).wantEnd("following a dropped log", stores.ErrTooOld)
		s.appendTexts("x", "y", "z")
	})
	s.wantError("waiting on a log that is dropped", err, stores.ErrTooOld)
	s.after(afterA).wantEnd("following from the middle of a dropped log", stores.ErrTooOld)
	s.after(afterB).wantEnd("following from the end of a dropped log", stores.ErrTooOld)
	s.follow(stores.LogStart{Log: journal, Oldest: true}).want("x", "y", "z")
}

func foreignPositionsAreAGap(s *harness) {
	s.needLogs()
	const other = journal + "2"
	s.appendTexts("a", "b")
	foreign := [][]byte{[]byte("x"), bytes.Repeat([]byte{0xff}, len(s.logEnd(s.store, journal))), bytes.Repeat([]byte("long"), 100)}
	for range 3 { // a position of a shorter log, of one as long and of a longer one
		s.must("Commit", s.sendAppends(nil, "a", entryOf(other, "x")))
		foreign = append(foreign, s.logEnd(s.store, other))
	}
	for _, position := range foreign {
		s.after(position).wantEnd(fmt.Sprintf("following from %.40x", position), stores.ErrTooOld)
	}
	never := stores.LogStart{Log: journal + "3", After: s.logEnd(s.store, journal)}
	s.follow(never).wantEnd("following a log that was never written", stores.ErrTooOld)
}

func cancelEndsFollowers(s *harness) {
	s.needLogs()
	s.appendTexts("a")
	waiting := s.after(nil)
	waiting.want("a")
	_, err := waiting.whileWaiting(waiting.cancel)
	s.wantError("a waiting follower whose context ends", err, context.Canceled)

	late := s.after(nil)
	late.cancel()
	late.wantEnd("a follower whose context had ended", context.Canceled)
}

func closeEndsFollowers(s *harness) {
	s.needLogs()
	s.appendTexts("a")
	stalled := s.after(nil)
	stalled.want("a")
	waiting := s.after(nil)
	waiting.want("a")
	_, err := waiting.whileWaiting(func() { s.must("Close beside a stalled follower", s.store.Close()) })
	s.wantError("a waiting follower of a store that is closed", err, stores.ErrClosed)
	stalled.wantEnd("a follower that was stalled during Close", stores.ErrClosed)
	s.after(nil).wantEnd("FollowLog after Close", stores.ErrClosed)
}

// There are more followers than a driver is likely to have connections.
func stalledFollowersHoldNothingUp(s *harness) {
	s.needLogs()
	s.appendTexts("first")
	stalled := make([]*follower, 40)
	for i := range stalled {
		stalled[i] = s.after(nil)
		stalled[i].want("first")
	}
	active := s.after(nil)
	active.want("first")
	var texts []string
	for i := range 2 * rounds {
		texts = append(texts, strconv.Itoa(i))
		s.appendTexts(texts[i])
		active.want(texts[i])
	}
	s.drop(home)
	for _, f := range stalled {
		f.want(texts...)
	}
}
