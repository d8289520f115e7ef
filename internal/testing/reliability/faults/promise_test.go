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
	*spell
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

// ranItsCourse reports whether the attempt ended as one without a fault does.
func (a *attempt) ranItsCourse(ideal *attempt) bool {
	return !a.blamesTheFault() && (a.err == nil) == (ideal.err == nil)
}

func (a *attempt) addTo(sum *totals) {
	switch {
	case !a.struck:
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

// checkIdeal keeps an operation that does nothing from passing for one that works.
func (a *attempt) checkIdeal(refusal error) error {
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
func (a *attempt) check(ideal *attempt, p promise, sharded bool) (err error) {
	switch _, listed := errors.AsType[*mapper.PartialError](a.err); {
	case a.ranItsCourse(ideal):
		err = a.checkWhole(ideal)
	case !a.blamesTheFault() || !a.struck:
		err = errors.New("that is not the result of the fault")
	case a.unknown() && len(a.doubted) == 0:
		err = errors.New("no commit had an unknown outcome")
	case p == resumable:
		err = a.checkEntities(ideal)
	case listed && sharded && p != allOrNothing:
		err = a.checkRecords(ideal, p)
	case p == inBatches:
		err = a.checkBatches(ideal)
	default:
		err = a.checkAllOrNothing(ideal)
	}
	if err != nil {
		return fmt.Errorf("it gave %.200s and the error %q, but %w", fmt.Sprint(a.result), fmt.Sprint(a.err), err)
	}
	return nil
}

func (a *attempt) checkWhole(ideal *attempt) error {
	switch {
	case fmt.Sprint(a.result) != fmt.Sprint(ideal.result) || !slices.Equal(kindsOf(a.err), kindsOf(ideal.err)):
		return fmt.Errorf("without a fault it gives %v and %q", ideal.result, fmt.Sprint(ideal.err))
	case !a.after.equal(ideal.after):
		return fmt.Errorf("from the outcome without a fault, %s", ideal.after.diff(a.after))
	}
	return a.checkStructs(ideal, func(name string) standing {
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

func (a *attempt) checkAllOrNothing(ideal *attempt) error {
	got, _ := a.result.(partial)
	want, _ := ideal.result.(partial)
	switch {
	case len(kindsOf(a.err)) > len(kindsOf(ideal.err)):
		return fmt.Errorf("it should not match %v", kindsOf(a.err))
	case len(got) > len(want) || !slices.Equal(got, want[:len(got)]):
		return fmt.Errorf("the right result is %v", want)
	case !a.after.equal(a.before) && (!a.unknown() || !a.after.equal(ideal.after)):
		return errors.New(a.before.diff(a.after))
	}
	return a.checkStructs(ideal, func(name string) standing {
		if a.unknown() && (ideal.changed(name) || ideal.err != nil) {
			return inDoubt
		}
		return untouched
	})
}

// checkProgress allows each record its old content or its new one.
func (a *attempt) checkProgress(ideal *attempt) (books int, err error) {
	for _, name := range a.before.changes(a.after) {
		if a.after[name].text != ideal.after[name].text {
			return 0, fmt.Errorf("%s is %q, and should be %q or %q", name, a.after[name].text, a.before[name].text, ideal.after[name].text)
		}
		if entityOf(name) == "books" {
			books++
		}
	}
	return books, nil
}

// checkBatches takes the order of the books' names for that of the sequence.
func (a *attempt) checkBatches(ideal *attempt) error {
	books, err := a.checkProgress(ideal)
	if err != nil {
		return err
	}
	done := a.result.(int)
	doubted := 0
	if a.unknown() {
		last := a.doubted[len(a.doubted)-1]
		doubted = len(slices.DeleteFunc(slices.Clone(last.Writes), func(w stores.Write) bool { return w.Space != "books" }))
	}
	if books != done && books != done+doubted {
		return fmt.Errorf("%d books have changed, and %d were in doubt", books, doubted)
	}
	order := slices.DeleteFunc(ideal.before.changes(ideal.after), func(name string) bool { return entityOf(name) != "books" })
	return a.checkStructs(ideal, func(name string) standing {
		switch place := slices.Index(order, name); {
		case place < done:
			return written
		case place < done+doubted:
			return inDoubt
		}
		return untouched
	})
}

// checkRecords is for a PartialError, which has to list what was not written.
func (a *attempt) checkRecords(ideal *attempt, p promise) error {
	if _, err := a.checkProgress(ideal); err != nil {
		return err
	}
	list, _ := errors.AsType[*mapper.PartialError](a.err)
	standings := map[string]standing{}
	done := 0
	for _, name := range ideal.before.changes(ideal.after) {
		i := slices.IndexFunc(list.Failed, func(e *mapper.Error) bool { return a.concerns(e, name) })
		switch {
		case i >= 0 && errors.Is(list.Failed[i], mapper.ErrUnknownOutcome):
			standings[name] = inDoubt
		case i >= 0 && a.changed(name):
			return fmt.Errorf("%s was written", name)
		case a.changed(name):
			standings[name] = written
			done++
		case i < 0 && p != inBatches:
			return fmt.Errorf("%s was neither written nor listed", name)
		}
	}
	if p == inBatches && a.result != done {
		return fmt.Errorf("%d books are done", done)
	}
	return a.checkStructs(ideal, func(name string) standing { return standings[name] })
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
func (a *attempt) checkEntities(ideal *attempt) error {
	open := func(s state) state {
		kept := state{}
		for name, r := range s {
			if a.after[entityOf(name)] != closed {
				kept[name] = r
			}
		}
		return kept
	}
	if now := open(a.after); !now.equal(open(ideal.before)) && !now.equal(open(ideal.after)) {
		return fmt.Errorf("from the start, %s\nand from the end, %s", open(ideal.before).diff(now), open(ideal.after).diff(now))
	}
	return nil
}

// standing is what the caller was told of a record.
type standing int

const (
	untouched standing = iota
	written
	inDoubt
)

// checkStructs holds the caller's structs to what it was told.
func (a *attempt) checkStructs(ideal *attempt, told func(name string) standing) error {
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
			} else if ideal.err == nil && strings.Count(left.refs, ",") != strings.Count(ideal.left[name].refs, ",") || left.id == 0 {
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
