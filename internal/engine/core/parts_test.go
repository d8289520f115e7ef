package core_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
)

func (f *fixture) part(id int64, outcome error, after ...*core.Part) *core.Part {
	return &core.Part{
		Record: &core.Mutation{Entity: f.users.Handle, Schema: f.schema, Key: key(id)},
		Write:  func(*core.Tx) error { return outcome },
		After:  after,
	}
}

func TestAPartIsSkippedIfOneThatItRefersToFails(t *testing.T) {
	f := newFixture(t)
	failing := f.part(1, errs.ErrConflict)
	dependent := f.part(2, nil, failing)
	independent := f.part(3, nil)
	parts := []*core.Part{dependent, failing, independent}
	stages := must(core.Stages(parts))
	if !reflect.DeepEqual(stages, [][]*core.Part{{failing, independent}, {dependent}}) {
		t.Fatalf("the stages are %v", stages)
	}
	f.db.CommitParts(t.Context(), stages...)
	partial, _ := errors.AsType[*errs.PartialError](core.PartialError(parts))
	if !independent.Committed || len(partial.Failed) != 2 || partial.Failed[0].Key != int64(2) {
		t.Fatalf("got %v", partial)
	}
	want(t, partial.Failed[0], errs.ErrSkipped)
	want(t, partial.Failed[1], errs.ErrConflict)
}

func TestACircleOfPartsNeedsExplicitKeys(t *testing.T) {
	f := newFixture(t)
	for expect, kind := range map[core.Expectation]error{core.AnyRecord: nil, core.UnusedKey: errs.ErrUnsupported} {
		first := f.part(1, nil)
		first.After = []*core.Part{f.part(2, nil, first)}
		first.Record.Expect = expect
		_, err := core.Stages([]*core.Part{first})
		want(t, err, kind)
	}
}
