package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// promise is what an operation that fails may leave behind.
type promise int

const (
	// allOrNothing leaves nothing, or with ErrUnknownOutcome perhaps all.
	allOrNothing promise = iota
	// eachIfSharded is that too, but on a sharded store for each record.
	eachIfSharded
	// inBatches is that for each batch. The result counts the books that are done.
	inBatches
	// resumable leaves each entity as it was, closed or done. It is then run again.
	resumable
)

// attempt is one call of an operation.
type attempt struct {
	*injections
	result any
	err    error
	// before and after are the store, and passed and left the caller's structs.
	before, after, passed, left state
}

// partial is the result of a read that has handed out some records and then failed.
type partial []string

func (a *attempt) unknown() bool { return errors.Is(a.err, mapper.ErrUnknownOutcome) }

func (a *attempt) blamesTheFault() bool {
	return a.err != nil && (strings.Contains(a.err.Error(), mock.ErrInjected.Error()) || errors.Is(a.err, context.Canceled))
}

// endedNormally reports whether the attempt ended as one without a fault does.
func (a *attempt) endedNormally(baseline *attempt) bool {
	return !a.blamesTheFault() && (a.err == nil) == (baseline.err == nil)
}

func (a *attempt) addTo(sum *totals) {
	switch {
	case !a.faulted:
	case !a.blamesTheFault():
		sum.whole.Add(1)
	case a.unknown():
		sum.unknown.Add(1)
	case a.after.equal(a.before):
		sum.nothing.Add(1)
	default:
		sum.partly.Add(1)
	}
}

// checkBaseline keeps an operation that does nothing from passing for one that works.
func (a *attempt) checkBaseline(refusal error) error {
	changed := !a.after.equal(a.before)
	switch {
	case !errors.Is(a.err, refusal):
		return errors.Join(fmt.Errorf("without a fault, the error is not %q", fmt.Sprint(refusal)), a.err)
	case refusal != nil && changed:
		return fmt.Errorf("it was refused, yet %s", a.before.diff(a.after))
	case refusal == nil && !changed && slices.Contains([]string{"<nil>", "", "[]", "0"}, fmt.Sprint(a.result)):
		return errors.New("without a fault, it neither changes nor returns anything")
	}
	return nil
}

// check holds an attempt to its promise.
func (a *attempt) check(baseline *attempt, p promise, sharded bool) (err error) {
	switch _, listed := errors.AsType[*mapper.PartialError](a.err); {
	case a.endedNormally(baseline):
		err = a.checkWhole(baseline)
	case !a.blamesTheFault() || !a.faulted:
		err = errors.New("that is not the result of the fault")
	case a.unknown() && len(a.unknownCommits) == 0:
		err = errors.New("no commit had an unknown outcome")
	case p == resumable:
		err = a.checkEntities(baseline)
	case listed && sharded && p != allOrNothing:
		err = a.checkRecords(baseline, p)
	case p == inBatches:
		err = a.checkBatches(baseline)
	default:
		err = a.checkAllOrNothing(baseline)
	}
	if err != nil {
		return fmt.Errorf("it gave %.200s and the error %q, but %w", fmt.Sprint(a.result), fmt.Sprint(a.err), err)
	}
	return nil
}

func (a *attempt) checkWhole(baseline *attempt) error {
	switch {
	case fmt.Sprint(a.result) != fmt.Sprint(baseline.result) || !slices.Equal(kindsOf(a.err), kindsOf(baseline.err)):
		return fmt.Errorf("without a fault it gives %v and %q", baseline.result, fmt.Sprint(baseline.err))
	case !a.after.equal(baseline.after):
		return fmt.Errorf("from the outcome without a fault, %s", baseline.after.diff(a.after))
	}
	return a.checkStructs(baseline, func(name string) writeStatus {
		if a.changed(name) {
			return written
		}
		return untouched
	})
}

// kindsOf returns the errors that a caller might act on.
func kindsOf(err error) []error {
	return slices.DeleteFunc([]error{
		mapper.ErrNotFound, mapper.ErrExists, mapper.ErrConflict, mapper.ErrReferenced, mapper.ErrInvalid,
		mapper.ErrSchema, mapper.ErrUnsupported, mapper.ErrTooLarge, mapper.ErrCorrupt, mapper.ErrClosed,
	}, func(kind error) bool { return !errors.Is(err, kind) })
}

func (a *attempt) changed(name string) bool { return a.before[name].text != a.after[name].text }

func (a *attempt) checkAllOrNothing(baseline *attempt) error {
	got, _ := a.result.(partial)
	want, _ := baseline.result.(partial)
	switch {
	case len(kindsOf(a.err)) > len(kindsOf(baseline.err)):
		return fmt.Errorf("it should not match %v", kindsOf(a.err))
	case len(got) > len(want) || !slices.Equal(got, want[:len(got)]):
		return fmt.Errorf("the right result is %v", want)
	case !a.after.equal(a.before) && (!a.unknown() || !a.after.equal(baseline.after)):
		return errors.New(a.before.diff(a.after))
	}
	return a.checkStructs(baseline, func(name string) writeStatus {
		if a.unknown() && (baseline.changed(name) || baseline.err != nil) {
			return inDoubt
		}
		return untouched
	})
}

// checkProgress allows each record its old content or its new one.
func (a *attempt) checkProgress(baseline *attempt) (books int, err error) {
	for _, name := range a.before.changes(a.after) {
		if a.after[name].text != baseline.after[name].text {
			return 0, fmt.Errorf("%s is %q, and should be %q or %q", name, a.after[name].text, a.before[name].text, baseline.after[name].text)
		}
		if entityOf(name) == "books" {
			books++
		}
	}
	return books, nil
}

// checkBatches takes the order of the books' names for that of the sequence.
func (a *attempt) checkBatches(baseline *attempt) error {
	books, err := a.checkProgress(baseline)
	if err != nil {
		return err
	}
	done := a.result.(int)
	uncertain := 0
	if a.unknown() {
		last := a.unknownCommits[len(a.unknownCommits)-1]
		uncertain = len(slices.DeleteFunc(slices.Clone(last.Writes), func(w stores.Write) bool { return w.Space != "books" }))
	}
	if books != done && books != done+uncertain {
		return fmt.Errorf("%d books have changed, and %d were in doubt", books, uncertain)
	}
	order := slices.DeleteFunc(baseline.before.changes(baseline.after), func(name string) bool { return entityOf(name) != "books" })
	return a.checkStructs(baseline, func(name string) writeStatus {
		switch place := slices.Index(order, name); {
		case place < done:
			return written
		case place < done+uncertain:
			return inDoubt
		}
		return untouched
	})
}

// checkRecords is for a PartialError, which has to list what was not written.
func (a *attempt) checkRecords(baseline *attempt, p promise) error {
	if _, err := a.checkProgress(baseline); err != nil {
		return err
	}
	list, _ := errors.AsType[*mapper.PartialError](a.err)
	statuses := map[string]writeStatus{}
	done := 0
	for _, name := range baseline.before.changes(baseline.after) {
		i := slices.IndexFunc(list.Failed, func(e *mapper.Error) bool { return a.concerns(e, name) })
		switch {
		case i >= 0 && errors.Is(list.Failed[i], mapper.ErrUnknownOutcome):
			statuses[name] = inDoubt
		case i >= 0 && a.changed(name):
			return fmt.Errorf("%s was written", name)
		case a.changed(name):
			statuses[name] = written
			done++
		case i < 0 && p != inBatches:
			return fmt.Errorf("%s was neither written nor listed", name)
		}
	}
	if p == inBatches && a.result != done {
		return fmt.Errorf("%d books are done", done)
	}
	return a.checkStructs(baseline, func(name string) writeStatus { return statuses[name] })
}

// concerns reports whether a failure may be that of a record. An auto key that
// was taken back is no longer known, so any key that nothing has will do for it.
func (a *attempt) concerns(e *mapper.Error, name string) bool {
	key := fmt.Sprint(e.Key)
	hasKey := func(other string) bool {
		return entityOf(other) == e.Entity && (other == e.Entity+" "+key || fmt.Sprint(max(a.left[other].id, a.before[other].id)) == key)
	}
	if left, held := a.left[name]; held && left.id == 0 && entityOf(name) == e.Entity {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(a.left)), hasKey)
	}
	return hasKey(name)
}

// checkEntities allows no mixture of old and new records.
func (a *attempt) checkEntities(baseline *attempt) error {
	open := func(s state) state {
		kept := state{}
		for name, r := range s {
			if a.after[entityOf(name)] != closed {
				kept[name] = r
			}
		}
		return kept
	}
	if now := open(a.after); !now.equal(open(baseline.before)) && !now.equal(open(baseline.after)) {
		return fmt.Errorf("from the start, %s\nand from the end, %s", open(baseline.before).diff(now), open(baseline.after).diff(now))
	}
	return nil
}

// writeStatus is what the caller was told of a record.
type writeStatus int

const (
	untouched writeStatus = iota
	written
	inDoubt
)

// checkStructs holds the caller's structs to what it was told.
func (a *attempt) checkStructs(baseline *attempt, told func(name string) writeStatus) error {
	for name, left := range a.left {
		want := a.passed[name]
		stored := a.after[name]
		switch told(name) {
		case written:
			want = row{id: stored.id, refs: stored.refs, version: stored.version}
		case inDoubt: // it keeps its keys, so that the caller can look, but not its version
			kept := left
			if a.changed(name) {
				kept = stored
			} else if baseline.err == nil && strings.Count(left.refs, ",") != strings.Count(baseline.left[name].refs, ",") || left.id == 0 {
				return fmt.Errorf("the struct of %s has lost its keys: %+v", name, left)
			}
			want.id = kept.id
			want.refs = kept.refs
		}
		if left != want {
			return fmt.Errorf("the struct of %s is %+v, and should be %+v", name, left, want)
		}
	}
	return nil
}
