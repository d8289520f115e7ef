package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/lazy"
)

// required are the rules that Check holds every codec to.
var required = []rule{
	{"a zero entity", roundTrips(&entity{})},
	{"an ordinary entity", roundTrips(ordinary(1))},
	{"the least int64", roundTrips(holding[int64](math.MinInt64))},
	{"the greatest uint64", roundTrips(holding[uint64](math.MaxUint64))},
	{"a time with nanoseconds", roundTrips(holding(time.Date(1969, 7, 20, 20, 17, 40, 123456789, india)))},
	{"a type that marshals itself", roundTrips(holding(netip.MustParseAddr("2001:db8::1")))},
	{"NaN and infinity", roundTripsOrRefuses(holding([]float64{math.NaN(), math.Inf(-1)}), loose)},
	{"text that is not UTF-8", roundTripsOrRefuses(holding("a\xffb"), loose)},
	{"a long string", roundTripsOrRefuses(holding(strings.Repeat("x", 1<<20)), loose)},
	{"a long list", roundTripsOrRefuses(holding(make([]bool, 200_000)), loose)},
	{"deep nesting", roundTripsOrRefuses(nested(200), loose)},
	{"fields come and go", checkFieldsChange},
	{"payloads and values stay as they are", checkNothingOverwritten},
	{"a payload cut short", checkTruncation},
	{"concurrent calls", checkConcurrent},
}

var india = time.FixedZone("", 5*3600+1800)

// entity is a typical entity. Its relations stay zero, as they are when a plugin sees them.
type entity struct {
	_      struct{} `kv:"entity=entities"`
	ID     int64    `kv:"key"`
	Name   string
	Active bool
	Score  float64
	Data   []byte
	UUID   [16]byte
	Home   part
	Work   *part
	Parts  []part
	Counts map[string]int
	Keys   []int64           `kv:"ref=entities"`
	Eager  []*entity         `kv:"join=Keys"`
	Lazy   lazy.Many[entity] `kv:"join=Keys"`
}

type part struct {
	Name string
	Next *part
}

func ordinary(id int64) *entity {
	return &entity{
		ID: id, Name: fmt.Sprint("Žofie ", id), Active: true, Score: 0.1, Data: []byte{0, 0xff}, UUID: [16]byte{15: 1},
		Home: part{Name: "home"}, Work: &part{Name: "work"}, Parts: []part{{Name: "b"}, {Name: "a"}},
		Counts: map[string]int{"a": 1, "b": -2}, Keys: []int64{3, 1, 3},
	}
}

func nested(depth int) (p *part) {
	for range depth {
		p = &part{Name: "level", Next: p}
	}
	return p
}

func checkFieldsChange(c codec.Codec) error {
	type before struct {
		Gone []string
		Kept string
		Wide int32
	}
	type after struct {
		Added int
		Wide  int64
		Kept  string
	}
	payload, err := c.Marshal(&before{Gone: []string{"gone"}, Kept: "kept", Wide: -5})
	if err != nil {
		return err
	}
	return reads(c, payload, &after{Kept: "kept", Wide: -5}, loose)
}

func checkNothingOverwritten(c codec.Codec) error {
	v := ordinary(1)
	payload, err := c.Marshal(v)
	if err != nil {
		return err
	}
	before := bytes.Clone(payload)
	if _, err := c.Marshal(ordinary(2)); err != nil {
		return err
	}
	if !bytes.Equal(payload, before) {
		return errors.New("a later Marshal wrote over the payload: return a slice that nothing else uses")
	}
	return same(v, ordinary(1), strict)
}

func checkTruncation(c codec.Codec) error {
	payload, err := c.Marshal(ordinary(1))
	if err != nil {
		return err
	}
	refused := 0
	for size := range payload {
		if c.Unmarshal(payload[:size:size], new(entity)) != nil {
			refused++
		}
	}
	if refused == 0 { // in some formats, a cut between two fields cannot show
		return errors.New("no cut gave an error")
	}
	return nil
}

func checkConcurrent(c codec.Codec) error {
	var workers sync.WaitGroup
	failures := make([]error, 4)
	for i := range failures {
		workers.Go(func() {
			for n := range 25 {
				r := rule{check: roundTrips(ordinary(int64(100*i + n)))}
				if err := r.try(c); err != nil {
					failures[i] = err
					return
				}
			}
		})
	}
	workers.Wait()
	return errors.Join(failures...)
}
