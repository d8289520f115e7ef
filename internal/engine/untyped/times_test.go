package untyped_test

import (
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/mapper"
)

func TestPutSetsTheTimesAndALoadKeepsThem(t *testing.T) {
	type note struct {
		_       struct{}  `kv:"entity=notes"`
		ID      int       `kv:"key"`
		Created time.Time `kv:"created"`
		Updated time.Time `kv:"updated"`
	}
	f := newFixture(t)
	notes, err := mapper.Register[note, int](t.Context(), f.db)
	f.want(err, nil)
	all, err := untyped.Load(t.Context(), f.core)
	f.want(err, nil)
	f.entity, err = all.Find("notes")
	f.want(err, nil)

	given := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	start := time.Now()
	f.want(f.put(`{"ID":1}`, false), nil)
	f.load(true, `{"ID":1,"Created":"2001-01-01T00:00:00Z"}`, `{"ID":2,"Created":"2001-01-01T00:00:00Z"}`)
	f.want(f.put(`{"ID":2}`, true), nil)
	f.want(f.put(`{"ID":3}`, true), nil)
	got, err := notes.GetMany(t.Context(), []int{1, 2, 3})
	f.want(err, nil)
	if !got[0].Created.Equal(given) || !got[0].Updated.IsZero() {
		t.Errorf("a load stored %+v", got[0])
	}
	if !got[1].Created.Equal(given) || got[1].Updated.Before(start) || got[2].Created.Before(start) {
		t.Errorf("Put stored %+v and %+v", got[1], got[2])
	}
}
