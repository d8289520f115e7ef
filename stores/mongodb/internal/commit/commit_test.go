package commit_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

const (
	beforeWrites = "bulkWrite"
	beforeCommit = "commitTransaction"
)

// wantOrdered holds a commit back while a rival makes its check false. The rival must come
// after it, or else the check must fail.
func (f *fixture) wantOrdered(finish func() error, rival func() error) {
	f.Helper()
	result := make(chan error, 1)
	go func() { result <- rival() }()
	select {
	case err := <-result:
		f.a.must(err)
		f.a.wantFailed(0, finish())
	case <-time.After(headStart):
		if err := finish(); !errors.Is(err, stores.ErrConflict) {
			f.a.must(err)
		}
		f.a.must(<-result)
	}
}

func TestCommits(t *testing.T) {
	onEach(t, func(f *fixture) {
		f.run("ChecksHoldUntilTheCommit", checksHoldUntilTheCommit)
		f.run("RangeCheckWaitsForAWriter", rangeCheckWaitsForAWriter)
		f.run("OlderWriterRevokesANotice", olderWriterRevokesANotice)
		f.run("NewSlotsFindNotices", newSlotsFindNotices)
		f.run("UnrelatedCommitsDoNotWait", unrelatedCommitsDoNotWait)
		f.run("MarkersAreRemembered", markersAreRemembered)
		f.run("RangeChecksPassBesideWriters", rangeChecksPassBesideWriters)
		f.run("SlotsExpireAndAreRemoved", slotsExpireAndAreRemoved)
	})
}

func checksHoldUntilTheCommit(f *fixture) {
	for _, w := range []stores.Write{put(space, "parent"), put(space, "expiring"), put(markers, "marker")} {
		f.b.must(f.b.commit(batch(w)))
	}
	expire := put(space, "expiring")
	expire.Expires = 1
	for _, c := range []struct {
		name  string
		check stores.Check
		rival stores.Write
	}{
		{"AbsentKey", absent(space, "free"), put(space, "free")},
		{"Range", f.a.scanned("range"), put(space, "range1")},
		{"Delete", present(space, "parent"), remove(space, "parent")},
		{"PastExpiry", present(space, "expiring"), expire},
		{"Marker", present(markers, "marker"), remove(markers, "marker")},
		{"Turn", absent(markers, "turn"), put(markers, "turn")},
	} {
		f.run(c.name, func(f *fixture) {
			b := batch(put(space, "child"), c.check)
			f.a.must(f.a.commit(b)) // marks the entry, or has the slot remember the check
			f.wantOrdered(f.a.holdAt(beforeCommit, false, b), func() error { return f.b.commit(batch(c.rival)) })
			f.a.wantFailed(0, f.a.commit(b))
		})
	}
}

func rangeCheckWaitsForAWriter(f *fixture) {
	check := f.b.scanned("early")
	finish := f.a.holdAt(beforeCommit, false, batch(put(space, "early1")))
	result := f.b.start(batch(put(space, "sum"), check))
	time.Sleep(headStart)
	f.a.must(finish())
	f.b.wantFailed(0, <-result)
}

func olderWriterRevokesANotice(f *fixture) {
	older := f.b.holdAt(beforeWrites, false, batch(put(space, "revoked1")))
	holder := f.a.holdAt(beforeWrites, false, batch(put(space, "sum"), f.a.scanned("revoked")))
	f.b.must(older())
	f.a.wantFailed(0, holder())
}

func newSlotsFindNotices(f *fixture) {
	// A new slot is stored with an update, and looks for notices with a find.
	for _, command := range []string{"update", "find"} {
		prefix := "new " + command
		rival := f.open().holdAt(command, false, batch(put(space, prefix+"1")))
		f.wantOrdered(f.a.holdAt(beforeCommit, false, batch(put(space, "sum"), f.a.scanned(prefix))), rival)
	}
}

func unrelatedCommitsDoNotWait(f *fixture) {
	f.a.must(f.a.commit(&stores.Batch{Writes: []stores.Write{put(space, "popular"), put(markers, "current")}}))
	child := func(key string) *stores.Batch {
		return batch(put(space, key), absent(space, key), present(space, "popular"),
			present(markers, "current"), absent(markers, "no turn"))
	}
	f.a.must(f.a.commit(child("child1")))
	held := child("child2")
	held.Checks = append(held.Checks, f.a.scanned("elsewhere"))
	finish := f.a.holdAt(beforeCommit, false, held)
	f.b.must(f.b.commit(child("child3")))
	f.a.must(f.a.commit(child("child4")))
	f.b.must(f.b.commit(batch(put(space, "popular"))))
	f.a.must(finish())
}

func markersAreRemembered(f *fixture) {
	f.b.must(f.b.commit(batch(put(markers, "known"))))
	b := batch(put(space, "record"), present(markers, "known"))
	f.a.must(f.a.commit(b))
	reads := f.a.count("find")
	f.a.must(f.a.commit(b))
	if extra := f.a.count("find") - reads; extra != 0 {
		f.Errorf("a second check of a marker made %d reads", extra)
	}
	f.b.must(f.b.DropSpace(f.Context(), markers))
	f.a.wantFailed(0, f.a.commit(b))
}

func rangeChecksPassBesideWriters(f *fixture) {
	var writers sync.WaitGroup
	done := make(chan struct{})
	defer writers.Wait()
	defer close(done)
	for i := range 4 {
		writers.Go(func() {
			for {
				select {
				case <-done:
					return
				case err := <-f.b.start(batch(put(space, fmt.Sprint("busy", i)))):
					if err != nil {
						f.Error(err)
						return
					}
				}
			}
		})
	}
	for i := range 4 {
		f.a.must(f.a.commit(batch(put(space, fmt.Sprint("quiet", i)), f.a.scanned("quiet"))))
	}
}

func slotsExpireAndAreRemoved(f *fixture) {
	slots := f.server.Client.Database(servertest.MongoDatabase).Collection("kvmap." + f.namespace + ".slots")
	f.a.must(f.b.Close())
	finish := f.a.holdAt(beforeWrites, false, batch(put(space, "last"), absent(space, "last")))
	_, err := slots.DeleteMany(f.Context(), bson.D{})
	f.a.must(err)
	f.a.must(finish())
	f.a.must(f.a.Close())
	left, err := slots.CountDocuments(f.Context(), bson.D{{Key: "session", Value: bson.D{{Key: "$exists", Value: true}}}})
	if err != nil || left != 0 {
		f.Errorf("%d slots are left after Close: %v", left, err)
	}
}

func TestStalledHolders(t *testing.T) {
	onEach(t, func(f *fixture) {
		// One holder has its locks, one has only its snapshot, and one is slow but shows that it lives.
		// They publish first, since publishing waits for transactions.
		reading, slow := f.open(), f.open()
		finishReading := reading.holdAt(beforeWrites, true, batch(put(space, "sum1"), reading.scanned("first")))
		finishSlow := slow.holdAt(beforeWrites, false, batch(put(space, "sum2"), slow.scanned("second")))
		finishLocking := f.a.holdAt(beforeCommit, true, batch(put(space, "sum3"), f.a.scanned("third")))

		behindSlow := f.b.start(batch(put(space, "second1")))
		f.b.must(f.b.commit(&stores.Batch{Writes: []stores.Write{put(space, "first1"), put(space, "third1"), put(space, "sum3")}}))
		f.a.wantFailed(0, finishReading())
		f.a.wantFailed(0, finishLocking())
		f.a.must(finishSlow())
		f.b.must(<-behindSlow)
	})
}
