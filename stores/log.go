package stores

import (
	"context"
	"iter"
)

// Append adds an entry to a log, as part of a commit.
//
// A log is a space whose entries are in the order of their commits. Commits that append
// to one log do not fail because of each other. Apart from [LogEnd] and [FollowLog], a
// caller may only list and drop such a space.
type Append struct {
	// Log is the name of the space.
	Log string
	// Value begins with [LogTagSize] random bytes, which tell this entry from one that
	// takes its place after the engine has been restored or has lost commits.
	Value []byte
	// Expires is as in Entry.
	Expires int64
}

// LogTagSize is how many random bytes begin the value of an [Append].
const LogTagSize = 8

// LogEndKey is the key of [LogEnd].
const LogEndKey = "\xff"

// LogEnd returns the key whose value is the position after a log's last entry. It can be
// read from a store or a snapshot, and checked like any other. It never expires. While it is
// absent, the end is the empty position, which comes before the first entry ever appended.
func LogEnd(log string) Key { return Key{Space: log, Bytes: []byte(LogEndKey), Fresh: true} }

// LogStart says where to begin following a log.
type LogStart struct {
	Log string
	// After is a position, from [LogEnd] or from a [LogEntry]. Only the driver knows its form.
	After []byte
	// Oldest begins at the oldest entry that has not expired, and ignores After.
	Oldest bool
}

// LogEntry is one append, as a follower gets it. The follower owns its bytes.
type LogEntry struct {
	// Before and After are the positions on either side of the entry.
	Before, After []byte
	Value         []byte
}

// LogFollower is a [Store] that follows its logs with the engine's help. It is optional
// for a store with numbered logs (see [NextLogPosition]). A store that wraps another passes
// the call on, with [FollowLog].
type LogFollower interface {
	// FollowLog yields a log's entries in order, each once, and then waits for more. It
	// holds up no commit, however slow its caller is, and its caller may use the store.
	//
	// It ends only when its caller stops, or with an error: that of ctx, [ErrClosed] once
	// the store is closed, or [ErrTooOld] in place of a gap. A gap is an entry that has expired
	// before it was yielded, or a position which the log does not have.
	FollowLog(ctx context.Context, start LogStart) iter.Seq2[LogEntry, error]
}

var errNoLogs = Errorf(ErrUnsupported, "the store keeps no logs")

// FollowLog follows a log of a store that is a [LogFollower]. For any other, it polls
// with [FollowNumberedLog]. A store without [Capabilities.Logs] yields [ErrUnsupported].
func FollowLog(ctx context.Context, s Store, start LogStart) iter.Seq2[LogEntry, error] {
	if !s.Capabilities().Logs {
		return func(yield func(LogEntry, error) bool) { yield(LogEntry{}, errNoLogs) }
	}
	if follower, ok := s.(LogFollower); ok {
		return follower.FollowLog(ctx, start)
	}
	return FollowNumberedLog(ctx, s, start, pollLog)
}

// admitAppends is the part of Admit that is about logs.
func (c Capabilities) admitAppends(b *Batch) error {
	for i := range b.Appends {
		a := &b.Appends[i]
		switch {
		case !c.Logs:
			return errNoLogs
		case len(b.Writes) == 0:
			return Errorf(ErrInvalid, "log %.40q: a commit that appends must also write", a.Log)
		case !ValidSpace(a.Log):
			return Errorf(ErrInvalid, "log %.40q: a name is 1 to %d printable ASCII characters", a.Log, MaxSpace)
		case len(a.Value) < LogTagSize:
			return Errorf(ErrInvalid, "log %s: an entry must begin with %d random bytes", a.Log, LogTagSize)
		case exceeds(len(a.Value), c.MaxValue):
			return Errorf(ErrTooLarge, "log %s: an entry has %d bytes, and the store's limit is %d",
				a.Log, len(a.Value), c.MaxValue)
		}
	}
	return nil
}
