package faults

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

func TestMapsAndCounters(t *testing.T) { keyValues.run(t) }

// scoreboard keeps a map and counters.
type scoreboard struct {
	db       *mapper.DB
	scores   *kv.Map[int64]
	counters *kv.Counters
}

func startScoreboard(ctx context.Context, db *mapper.DB, _ bool) (s *scoreboard, err error) {
	s = &scoreboard{db: db}
	s.scores, err = kv.Open[int64](ctx, db, "scores")
	if err == nil {
		s.counters, err = kv.OpenCounters(ctx, db, "counters")
	}
	return s, err
}

func (s *scoreboard) populate(ctx context.Context) error {
	return errors.Join(s.scores.Set(ctx, "ada", 1), s.scores.Set(ctx, "bob", 2, kv.TTL(5*time.Hour)), s.counters.Set(ctx, "games", 10))
}

// hoursLeft is the same all through a trial, which takes minutes.
func hoursLeft(d time.Duration) int { return int(d.Round(time.Hour).Hours()) }

func (s *scoreboard) read(ctx context.Context) (state, error) {
	all := state{}
	for entity, m := range map[string]*kv.Map[int64]{"kv.scores": s.scores, "kv.counters": s.counters.Map} {
		values, err := m.GetMany(ctx, []string{"ada", "bob", "cy", "games", "wins"})
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			left, err := m.TimeLeft(ctx, key)
			if err != nil {
				return nil, err
			}
			all[entity+" "+key] = row{text: fmt.Sprint(value, " for ", hoursLeft(left))}
		}
	}
	return all, nil
}

var keyValues = suite[*scoreboard]{startScoreboard, []operation[*scoreboard]{
	{name: "Open and OpenCounters", promise: resumable, prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		if _, err := kv.Open[string](ctx, s.db, "names"); err != nil {
			return nil, err
		}
		counters, err := kv.OpenCounters(ctx, s.db, "counters")
		if err != nil {
			return nil, err
		}
		return counters.Get(ctx, "games")
	})},
	{name: "Get", prepare: uncached(func(ctx context.Context, s *scoreboard) (any, error) { return s.scores.Get(ctx, "ada") })},
	{name: "GetMany", prepare: uncached(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.scores.GetMany(ctx, []string{"ada", "cy", "bob"})
	})},
	{name: "TimeLeft", prepare: uncached(func(ctx context.Context, s *scoreboard) (any, error) {
		left, err := s.scores.TimeLeft(ctx, "bob")
		return hoursLeft(left), err
	})},
	{name: "List", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		var keys partial
		for e, err := range s.scores.List(ctx, "") {
			if err != nil {
				return keys, err
			}
			keys = append(keys, e.Key)
		}
		return keys, nil
	})},
	{name: "Set", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return nil, s.scores.Set(ctx, "ada", 7, kv.TTL(time.Hour))
	})},
	{name: "SetIfAbsent that sets", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.scores.SetIfAbsent(ctx, "cy", 7)
	})},
	{name: "SetIfAbsent that does not", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.scores.SetIfAbsent(ctx, "ada", 7)
	})},
	{name: "CompareAndSwap that swaps", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.scores.CompareAndSwap(ctx, "bob", 2, 7)
	})},
	{name: "CompareAndSwap that does not", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.scores.CompareAndSwap(ctx, "bob", 3, 7)
	})},
	{name: "Touch", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return nil, s.scores.Touch(ctx, "bob", 9*time.Hour)
	})},
	{name: "Delete", promise: eachIfSharded, prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return nil, s.scores.Delete(ctx, "ada", "bob")
	})},
	{name: "Add to a counter", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.counters.Add(ctx, "games", 5)
	})},
	{name: "Add to a new counter", prepare: unprepared(func(ctx context.Context, s *scoreboard) (any, error) {
		return s.counters.Add(ctx, "wins", 5, kv.TTL(time.Hour))
	})},
}}
