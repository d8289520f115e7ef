//go:build amd64 || arm64

package crash_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

// ledger is work on a bolt store whose contents follow from its count of commits. Each
// commit writes to several spaces, so the steps of a checkpoint cut through it.
type ledger struct {
	// promised is the last commit that was acknowledged or read.
	promised atomic.Int64
	// possible is the last that the store may have: it is under way, or its outcome is unknown.
	possible atomic.Int64
}

const (
	ledgerSlots = 8
	countSpace  = "count"
	sideSpace   = "side" // is dropped now and then, and never checked
)

var ledgerSpaces = []string{"a", "b", "c", "d"}

func slotKey(n int64) []byte { return fmt.Append(nil, n%ledgerSlots) }

// slotValue is nil for a delete. Some values make a frame of several blocks.
func slotValue(space string, n int64) []byte {
	if n < 1 || n%7 == 3 {
		return nil
	}
	return bytes.Repeat(fmt.Appendf(nil, "%s%07d", space, n), []int{10, 100, 400}[n%3])
}

// ledgerCommit returns commit n. A bulky one outgrows a new log, and adds nothing to the file.
func ledgerCommit(n int64, bulky bool) *stores.Batch {
	b := &stores.Batch{Writes: []stores.Write{
		{Space: countSpace, Key: []byte("n"), Value: fmt.Append(nil, n)},
		{Space: sideSpace, Key: []byte("n"), Value: []byte("x")},
	}}
	for _, space := range ledgerSpaces {
		value := slotValue(space, n)
		b.Writes = append(b.Writes, stores.Write{Space: space, Key: slotKey(n), Value: value, Delete: value == nil})
	}
	for i := 0; bulky && i < 1100; i++ {
		b.Writes = append(b.Writes, stores.Write{Space: sideSpace, Key: fmt.Appendf(nil, "%01000d", i), Delete: true})
	}
	return b
}

// readLedger returns the store's count of commits, or an error unless it has exactly what those leave.
func readLedger(ctx context.Context, s stores.Store) (count int64, err error) {
	ranges := []stores.Range{{Space: countSpace}}
	for _, space := range ledgerSpaces {
		ranges = append(ranges, stores.Range{Space: space})
	}
	got := map[string][]byte{}
	_, err = s.Scan(ctx, ranges, func(i int, e stores.Entry) (more bool, err error) {
		if i == 0 {
			count, err = strconv.ParseInt(string(e.Value), 10, 64)
			return true, err
		}
		got[ranges[i].Space+string(e.Key)] = bytes.Clone(e.Value)
		return true, nil
	})
	if err != nil {
		return 0, err
	}
	for _, space := range ledgerSpaces {
		for n := count; n > count-ledgerSlots; n-- {
			if value := got[space+string(slotKey(n+ledgerSlots))]; !bytes.Equal(value, slotValue(space, n)) {
				return 0, fmt.Errorf("%w: at a count of %d, the slot of commit %d has %.8q", errHalfApplied, count, n, value)
			}
		}
	}
	return count, nil
}

var errHalfApplied = errors.New("a commit is half applied")

func raise(v *atomic.Int64, to int64) {
	for old := v.Load(); old < to && !v.CompareAndSwap(old, to); {
		old = v.Load()
	}
}

// observe reads the store, which promises that what it shows will last.
func (l *ledger) observe(ctx context.Context, s stores.Store) error {
	promised := l.promised.Load()
	count, err := readLedger(ctx, s)
	if err != nil {
		return err
	}
	if count < promised {
		return fmt.Errorf("%w: a read found %d commits after %d", errLost, count, promised)
	}
	if count > l.possible.Load() {
		return fmt.Errorf("%w: commit %d", errRevived, count)
	}
	raise(&l.promised, count)
	return nil
}

var (
	errLost    = errors.New("commits are lost")
	errRevived = errors.New("a commit that was refused is there")
)

// commit makes the next commit, with a read beside it.
func (l *ledger) commit(ctx context.Context, s stores.Store, bulky bool) error {
	before := l.possible.Load()
	n := l.promised.Load() + 1
	raise(&l.possible, n)
	var reading sync.WaitGroup
	var readErr error
	reading.Go(func() { readErr = l.observe(ctx, s) })
	err := s.Commit(ctx, ledgerCommit(n, bulky))
	reading.Wait()
	if err == nil {
		raise(&l.promised, n)
	} else if !errors.Is(err, stores.ErrUnknownOutcome) {
		l.possible.Store(before)
	}
	return errors.Join(err, readErr, l.observe(ctx, s))
}

// ledgerPlan is what one run does.
type ledgerPlan struct {
	commits int
	// bulkyAt is the commit that is bulky, if there is one.
	bulkyAt int
	// ending picks what flushes the log.
	ending int
}

// run opens the store and works until the plan is done or stop returns true. It carries on after errors.
func (l *ledger) run(ctx context.Context, path string, plan ledgerPlan, stop func() bool) error {
	s, err := bolt.Open(ctx, path, stores.Options{})
	if err != nil {
		return err
	}
	err = l.observe(ctx, s)
	for i := 1; i <= plan.commits && !stop(); i++ {
		err = errors.Join(err, l.commit(ctx, s, i == plan.bulkyAt))
	}
	switch plan.ending % 4 {
	case 1:
		time.Sleep(2 * time.Second)
	case 2:
		err = errors.Join(err, s.Backup(ctx, io.Discard))
	case 3:
		err = errors.Join(err, s.DropSpace(ctx, sideSpace))
	}
	return errors.Join(err, s.Close())
}

// countAt opens a store, checks all of it and returns its count of commits.
func countAt(ctx context.Context, path string, readOnly bool) (int64, error) {
	s, err := bolt.Open(ctx, path, stores.Options{ReadOnly: readOnly})
	if err != nil {
		return 0, err
	}
	count, err := readLedger(ctx, s)
	return count, errors.Join(err, s.CheckIntegrity(ctx), s.Close())
}
