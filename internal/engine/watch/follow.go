// Package watch follows the log that package changelog writes, and makes the cursors into it.
package watch

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/logentry"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Change is a change to one record. Old and New are sealed records, or nil. Both are nil
// if the record was damaged and is now deleted.
type Change struct {
	Key, Old, New []byte
	// Cursor is the place after the change.
	Cursor string
	// Time is that of the commit, by the writer's clock.
	Time time.Time
}

// Deliver takes the changes of one log entry, with the schema to open them with. If it
// returns ErrUnavailable it gets them again, so it must then have passed none on.
type Deliver func(s *entity.Schema, changes []Change) error

// Follow delivers the changes after a cursor, or for "" those within the retention, and then
// waits for more. It reconnects while the store is unavailable, and returns any other error.
func Follow(ctx context.Context, h *core.Handle, from string, deliver Deliver) error {
	db := h.DB()
	tx, err := db.TxOf(ctx)
	if err != nil {
		return err
	}
	if tx != nil || db.SnapshotOf(ctx) != nil {
		return errs.InRecord(h.Name(), nil, errWatchInTx)
	}
	f := follower{store: db.Driver, handle: h, deliver: deliver, oldest: from == ""}
	if !f.oldest {
		if f.at, err = parseCursor(from); err != nil {
			return errs.InRecord(h.Name(), nil, err)
		}
	}
	for {
		err := f.follow(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errs.ErrUnavailable):
			f.logOutage(err)
		case !f.isGapBeforeRetention(err):
			return errs.InRecord(h.Name(), nil, err)
		}
		if err := f.pause(ctx); err != nil {
			return err
		}
	}
}

type follower struct {
	store   stores.Store
	handle  *core.Handle
	deliver Deliver

	// at is the place after the last change delivered. While oldest is set, it has no position.
	at cursor
	// oldest says that the first entry within the retention has not been found yet.
	oldest bool

	// layout is the entity's when following began. It is nil until then.
	layout *entity.Layout
	// began is when that was, and end where the log ended then.
	began time.Time
	end   []byte

	// delay is the last pause before another attempt, or 0 if an entry has come since.
	delay time.Duration
	// outageLogged is reset along with delay.
	outageLogged bool
}

const (
	shortestPause = 20 * time.Millisecond
	longestPause  = 2 * time.Second
	// An attempt that lasts this long has reached the store, even if no entry came.
	healthyAfter = time.Minute
	// catalogInterval is how often a waiting follower makes sure that its log is still in use.
	catalogInterval = 5 * time.Second
)

var (
	errWatchInTx = errs.New(errs.ErrInvalid, "Watch cannot run inside Update or View: give it a ctx from outside, or use Detach")
	errReplaced  = errs.New(errs.ErrTooOld, "a migration, a copy or a restore has replaced the records, or the cursor is "+
		"another store's: list the records, and watch from their Position")
	errLostEntry = errs.New(errs.ErrTooOld, "the log no longer has the cursor's change, since the store was restored "+
		"or has lost commits: list the records, and watch from their Position")
)

func (f *follower) logOutage(err error) {
	if !f.outageLogged {
		f.handle.DB().Observers.Fail("watch", f.handle.Name(), "Watch cannot reach the store, and keeps trying", err)
	}
	f.outageLogged = true
}

func (f *follower) pause(ctx context.Context) error {
	f.delay = min(max(2*f.delay, shortestPause), longestPause)
	return txn.Sleep(ctx, f.delay/2+rand.N(f.delay/2))
}

func (f *follower) noteHealthy() {
	f.delay = 0
	f.outageLogged = false
}

// isGapBeforeRetention reports whether err is about entries that are not wanted. Those before such
// a gap are about to expire too, within the grace period, and then the log begins after it.
func (f *follower) isGapBeforeRetention(err error) bool {
	if !f.oldest || f.layout == nil || !errors.Is(err, errs.ErrTooOld) || errors.Is(err, errReplaced) {
		return false
	}
	return time.Since(f.began) < f.layout.LogGrace()+longestPause
}

// follow makes one attempt, and returns what ended it.
func (f *follower) follow(ctx context.Context) error {
	if f.layout == nil {
		if err := f.begin(ctx); err != nil {
			return err
		}
	}
	if f.oldest && time.Since(f.began) > f.layout.Changes {
		// Changes since following began may have expired, and to begin at the oldest would pass over them.
		f.oldest = false
		f.at.position = f.end
	}
	started := time.Now()
	following, stop := context.WithCancelCause(ctx)
	var checker sync.WaitGroup
	defer checker.Wait()
	defer stop(nil)
	checker.Go(func() { stop(f.waitUntilReplaced(following)) })

	start := stores.LogStart{Log: f.layout.LogName, After: f.at.position, Oldest: f.oldest}
	for entry, err := range stores.FollowLog(following, f.store, start) {
		if err == nil {
			err = f.take(ctx, entry)
		}
		if err == nil {
			continue
		}
		if time.Since(started) > healthyAfter {
			f.noteHealthy()
		}
		return f.explain(ctx, following, err)
	}
	return errs.New(errs.ErrClosed, "the store has stopped following the log")
}

// explain returns errReplaced in place of an error that a replaced log has caused.
func (f *follower) explain(ctx, following context.Context, err error) error {
	if errors.Is(err, context.Canceled) && following.Err() != nil {
		return context.Cause(following)
	}
	if errors.Is(err, errs.ErrTooOld) && f.handle.Refresh(ctx, true) == nil && f.isReplaced() {
		return errReplaced
	}
	return err
}

// waitUntilReplaced catches a reset entry that was dropped, with its log, before the follower
// had read any entry. The store cannot tell such a log from one that is still empty.
func (f *follower) waitUntilReplaced(ctx context.Context) error {
	failing := false
	for {
		if err := txn.Sleep(ctx, catalogInterval); err != nil {
			return err
		}
		err := f.handle.Refresh(ctx, false)
		if !failing && ctx.Err() == nil && !errors.Is(err, errs.ErrClosed) {
			f.handle.DB().Observers.Fail("watch", f.handle.Name(), "Watch cannot read the catalog, and keeps trying", err)
		}
		failing = err != nil
		if f.isReplaced() {
			return errReplaced
		}
	}
}

func (f *follower) isReplaced() bool { return f.handle.Layout().Log != f.layout.Log }

// begin finds the entity's log, and checks that the cursor is in it.
func (f *follower) begin(ctx context.Context) error {
	if err := f.handle.Refresh(ctx, true); err != nil {
		return err
	}
	l := f.handle.Layout()
	if err := f.checkCursor(ctx, l); err != nil {
		return err
	}
	if _, err := f.handle.Schema(); err != nil {
		return err
	}
	if l.Log == "" {
		return errNoLog
	}
	end, err := readEnd(ctx, f.store, l.LogName)
	if err != nil {
		return err
	}
	if f.at.skip > 0 && (len(end) == 0 || bytes.Equal(end, f.at.position)) {
		return errLostEntry
	}
	f.layout = l
	f.began = time.Now()
	f.end = end
	f.at.entity = l.Name
	f.at.log = l.Log
	f.oldest = f.oldest && len(end) > 0
	return nil
}

func (f *follower) checkCursor(ctx context.Context, l *entity.Layout) error {
	if f.oldest || f.at.entity == l.Name && f.at.log == l.Log {
		return nil
	}
	if f.at.entity == l.Name {
		return errReplaced
	}
	other, err := catalog.Load(ctx, f.store, f.at.entity)
	if err != nil {
		return err
	}
	if other[0].Gone != "" { // it may be this entity's former name
		return errReplaced
	}
	return errs.New(errs.ErrInvalid, "the cursor is for the entity %.63q", f.at.entity)
}

// take delivers the changes of the next entry, and moves past it.
func (f *follower) take(ctx context.Context, entry stores.LogEntry) error {
	header, logged, err := logentry.Open(entry.Value)
	if err != nil {
		return err
	}
	if header.Kind == logentry.Reset {
		return errReplaced
	}
	if f.oldest && f.isBeforeRetention(entry, header) {
		if !bytes.Equal(entry.After, f.end) {
			return nil
		}
		logged = nil
	}
	f.oldest = false
	f.at.position = entry.Before
	tag := entry.Value[:stores.LogTagSize]
	if f.at.skip > 0 && (!bytes.Equal(tag, f.at.tag) || f.at.skip >= uint64(len(logged))) {
		return errLostEntry
	}
	s, err := f.schemaFor(ctx, header)
	if err != nil {
		return err
	}
	changes := f.changesOf(s, entry, logged)
	for i := range changes {
		changes[i].Time = time.UnixMilli(header.Time)
	}
	if err := f.deliver(s, changes); err != nil {
		return err
	}
	f.at = f.after(entry)
	f.noteHealthy()
	return nil
}

// isBeforeRetention goes by the writer's clock, so it spares what was appended since following began.
func (f *follower) isBeforeRetention(entry stores.LogEntry, header logentry.Header) bool {
	return !bytes.Equal(entry.Before, f.end) && header.Time < f.began.Add(-f.layout.Changes).UnixMilli()
}

// schemaFor returns a schema that is no older than an entry, and so has all of its fields.
func (f *follower) schemaFor(ctx context.Context, header logentry.Header) (*entity.Schema, error) {
	if header.Generation > f.handle.Layout().Generation {
		if err := f.handle.Refresh(ctx, true); err != nil {
			return nil, err
		}
	}
	s, err := f.handle.Schema()
	if f.isReplaced() {
		return nil, errReplaced
	}
	return s, err
}

// after returns the cursor that follows an entry. It does not need the entry, so it stays good
// for as long as the next one is kept.
func (f *follower) after(entry stores.LogEntry) cursor {
	return cursor{entity: f.at.entity, log: f.at.log, position: entry.After}
}

// changesOf returns an entry's changes from the cursor on.
func (f *follower) changesOf(s *entity.Schema, entry stores.LogEntry, logged []logentry.Change) []Change {
	at := f.at
	at.tag = entry.Value[:stores.LogTagSize]
	logged = logged[at.skip:]
	changes := make([]Change, len(logged))
	for i, c := range logged {
		at.skip++
		if i == len(logged)-1 {
			at = f.after(entry)
		}
		changes[i] = Change{Key: c.Key, Old: ifSound(s, c.Key, c.Old), New: ifSound(s, c.Key, c.New), Cursor: at.String()}
	}
	return changes
}

// ifSound returns nil for a record that is absent or damaged. The entry's checksum has shown
// that such damage was in the store before, and it must not stop every watcher at this change.
func ifSound(s *entity.Schema, key, sealed []byte) []byte {
	if len(sealed) == 0 {
		return nil
	}
	if _, err := s.Sealer.Open(key, sealed); errors.Is(err, errs.ErrCorrupt) {
		return nil
	}
	return sealed
}
