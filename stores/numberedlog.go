package stores

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"time"
)

// LogPositionSize is the size of a position in a numbered log.
const LogPositionSize = 8 + LogTagSize

// NextLogPosition returns the end of a numbered log after value has been appended at end.
//
// A numbered log is made of ordinary entries, and suits an engine that lets one commit at a
// time append. A position is the count of entries before it (8 bytes, big-endian), and then
// the tag of the last of them. The first position is all zeros. To append, a driver
// stores the value under the log's end, and then this function's result under [LogEndKey].
// So each entry leads to the next, and a follower notices any that is missing.
func NextLogPosition(end [LogPositionSize]byte, value []byte) (next [LogPositionSize]byte) {
	binary.BigEndian.PutUint64(next[:], binary.BigEndian.Uint64(end[:])+1)
	copy(next[8:], value)
	return next
}

// A follower reads at most a page at a time. An entry above pageBytes is a page by itself.
const (
	logPageEntries = 256
	logPageBytes   = 1 << 20
)

// FollowNumberedLog is [LogFollower.FollowLog] for a numbered log. At the log's end it calls
// wait, which must return once anything has been appended since its previous call returned,
// or since the loop began. It may return sooner.
func FollowNumberedLog(ctx context.Context, s Store, start LogStart, wait func(context.Context) error) iter.Seq2[LogEntry, error] {
	return func(yield func(LogEntry, error) bool) {
		f := numberedFollower{store: s, log: start.Log, oldest: start.Oldest}
		if err := f.follow(ctx, start.After, wait, yield); err != nil {
			yield(LogEntry{}, err)
		}
	}
}

type numberedFollower struct {
	store    Store
	log      string
	position [LogPositionSize]byte
	// oldest says that position is not known yet.
	oldest bool
}

func (f *numberedFollower) follow(ctx context.Context, after []byte, wait func(context.Context) error, yield func(LogEntry, error) bool) error {
	if !f.oldest && len(after) > 0 {
		if len(after) != LogPositionSize {
			return f.gap()
		}
		copy(f.position[:], after)
	}
	for {
		page, atEnd, err := f.readPage(ctx)
		for _, e := range page {
			if err := ctx.Err(); err != nil {
				return err
			}
			if !yield(e, nil) {
				return nil
			}
		}
		if err != nil {
			return err
		}
		if !atEnd {
			continue
		}
		if err := wait(ctx); err != nil {
			return err
		}
	}
}

// readPage returns the next entries, and moves past them. It may return some with an error.
// It reads the log's end first, so every entry before that end is in the scan or is gone.
func (f *numberedFollower) readPage(ctx context.Context) (page []LogEntry, atEnd bool, err error) {
	var end [LogPositionSize]byte
	err = f.store.Get(ctx, []Key{LogEnd(f.log)}, func(_ int, e Entry) error {
		if len(e.Value) != LogPositionSize {
			return f.unnumbered()
		}
		copy(end[:], e.Value)
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	if end == f.position {
		f.oldest = false
		return nil, true, nil
	}

	from := f.position
	size := 0
	r := Range{Space: f.log, Start: from[:], End: end[:8], Limit: logPageEntries}
	if bytes.Compare(from[:8], r.End) >= 0 {
		return nil, false, f.gap()
	}
	_, err = f.store.Scan(ctx, []Range{r}, func(_ int, e Entry) (bool, error) {
		entry, err := f.advance(e)
		if err != nil {
			return false, err
		}
		page = append(page, entry)
		size += len(e.Value)
		return size < logPageBytes, nil
	})
	if err != nil || len(page) > 0 {
		return page, f.position == end, err
	}
	if !f.oldest {
		return nil, false, f.gap()
	}
	f.oldest = false // every entry has expired
	f.position = end
	return nil, true, nil
}

// advance moves past an entry, which must be the next.
func (f *numberedFollower) advance(e Entry) (LogEntry, error) {
	if len(e.Key) != LogPositionSize || len(e.Value) < LogTagSize {
		return LogEntry{}, f.unnumbered()
	}
	before := [LogPositionSize]byte(e.Key)
	if !f.oldest && before != f.position {
		return LogEntry{}, f.gap()
	}
	after := NextLogPosition(before, e.Value)
	f.oldest = false
	f.position = after
	return LogEntry{Before: before[:], After: after[:], Value: bytes.Clone(e.Value)}, nil
}

func (f *numberedFollower) gap() error {
	return Errorf(ErrTooOld, "the log does not go on from this position: "+
		"what followed has expired, or the store was restored or has lost commits")
}

func (f *numberedFollower) unnumbered() error {
	return Errorf(ErrCorrupt, "log %s is not a numbered log: it is damaged, or a store that wraps its own does not pass on FollowLog", f.log)
}

// pollLog is the wait of a store that cannot tell when a log has grown.
func pollLog(ctx context.Context) error {
	const interval = 20 * time.Millisecond
	select {
	case <-time.After(interval):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
