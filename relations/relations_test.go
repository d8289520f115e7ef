package relations_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/relations"
)

type row struct {
	key  int
	keys []int
	one  *int
	many []*int
}

func joins(rows ...*row) []relations.Join[int, int] {
	return []relations.Join[int, int]{
		relations.One(rows, func(r *row) int { return r.key }, func(r *row, found *int) { r.one = found }),
		relations.Many(rows, func(r *row) []int { return r.keys }, func(r *row, found []*int) { r.many = found }),
	}
}

// positive has a record for each positive key, and logs its calls.
func positive(calls *[][]int) relations.Getter[int, int] {
	return func(_ context.Context, keys []int) ([]*int, error) {
		*calls = append(*calls, keys)
		records := make([]*int, len(keys))
		for i, key := range keys {
			if key > 0 {
				records[i] = new(key)
			}
		}
		return records, nil
	}
}

func TestAllJoinsShareOneGet(t *testing.T) {
	var calls [][]int
	a := &row{key: 1, keys: []int{3, -1, 2, 3}}
	b := &row{key: -1, one: new(9), keys: []int{4}}
	c := &row{one: new(9)}
	if err := relations.Load(t.Context(), positive(&calls), joins(a, nil, b, c)...); err != nil {
		t.Fatal(err)
	}
	if want := [][]int{{1, -1, 3, -1, 2, 3, 4}}; !reflect.DeepEqual(calls, want) {
		t.Errorf("calls %v, want %v", calls, want)
	}
	if *a.one != 1 || b.one != nil || c.one != nil {
		t.Errorf("single records: %v %v %v", a.one, b.one, c.one)
	}
	a.many = append(a.many, nil) // must not reach the next parent's list
	if got, want := [][]*int{a.many, b.many, c.many}, [][]*int{{new(3), new(2), new(3), nil}, {new(4)}, {}}; !reflect.DeepEqual(got, want) {
		t.Errorf("lists %v, want %v", got, want)
	}
}

func TestNoKeysMeanNoGet(t *testing.T) {
	var calls [][]int
	if err := relations.Load(t.Context(), positive(&calls), joins(&row{})...); err != nil || calls != nil {
		t.Errorf("calls %v, error %v", calls, err)
	}
}

func TestAFailedLoadSetsNothing(t *testing.T) {
	failure := errors.New("down")
	for want, get := range map[error]relations.Getter[int, int]{
		failure: func(context.Context, []int) ([]*int, error) { return nil, failure },
		nil:     func(context.Context, []int) ([]*int, error) { return []*int{new(1)}, nil }, // too few
	} {
		r := &row{key: 1, keys: []int{2}}
		err := relations.Load(t.Context(), get, joins(r)...)
		if err == nil || want != nil && !errors.Is(err, want) || r.one != nil || r.many != nil {
			t.Errorf("got %+v, %v", r, err)
		}
	}
}
