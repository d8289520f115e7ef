package mappersuite_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// stdJSON is a plugin that leaves every decision to encoding/json.
type stdJSON struct{}

func (stdJSON) Name() string                       { return "stdjson" }
func (stdJSON) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (stdJSON) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() { codec.Register(stdJSON{}) }

func TestAPluginGetsACopyWithoutTheUnstoredFields(t *testing.T) {
	type trip struct {
		ID      int    `kv:"key,auto"`
		Version int    `kv:"version"`
		Name    string `kv:"index"`
		Draft   string `kv:"-"`
		Stops   []stop
	}
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		trips := program[trip](t, store, "stdjson")
		v := &trip{Name: "a", Draft: "draft", Stops: []stop{{Country: &country{Code: "cz"}}}}
		ok(t, trips.Saving("Stops.Country").Put(t.Context(), v))
		wantEqual(t, []string{v.Draft, v.Stops[0].Country.Code}, []string{"draft", "cz"})
		_, payload, _ := strings.Cut(string(storedEntries(t, store, "things")[0].Value), `{"ID"`)
		wantEqual(t, payload, `:1,"Version":1,"Name":"a","Draft":"","Stops":[{"Code":"cz","Country":null,"Later":null}]}`)
		wantEqual(t, loaded(t, &fetch(t, trips, 1).Stops[0].Later).Code, "cz")
		wantCount(t, trips, 1, mapper.Eq("Name", "a"))
	})
}

func TestAPluginsRefusalsAndCyclesAreErrors(t *testing.T) {
	c := program[valued[any]](t, mock.NewStore(), "stdjson")
	ok(t, c.Put(t.Context(), &valued[any]{1, seat{"a", 1}})) // which a built-in codec refuses
	fails(t, c.Put(t.Context(), &valued[any]{2, shout{"fail"}}), errHoarse, "things 2", "stdjson")
	loop := map[string]any{}
	loop["self"] = loop
	fails(t, c.Put(t.Context(), &valued[any]{2, loop}), mapper.ErrInvalid, "cycle")
}

func TestRecordsInEveryCodecStayReadable(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		var programs []*mapper.Collection[named[int], int]
		var want []*named[int]
		for i, codec := range []string{"msgpack", "stdjson", "json"} {
			programs = append(programs, program[named[int]](t, store, codec, mapper.Tag("Name", "unique")))
			want = append(want, &named[int]{i + 1, codec})
			ok(t, programs[i].Put(t.Context(), want[i]))
		}
		for i, c := range programs {
			wantEqual(t, fetchAll(t, c), want)
			ok(t, c.Put(t.Context(), want[(i+1)%3]))
		}
		db := newDB(t, store)
		register[named[int], int](t, db, mapper.Tag("_", "entity=things"))
		wantSound(t, db)
	})
}

func TestAnOldProgramLosesNothingThroughAPlugin(t *testing.T) {
	type newThing struct {
		ID    int `kv:"key"`
		Name  string
		Badge int `kv:"unique"`
	}
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		old := program[named[int]](t, store, "stdjson")
		db := newDB(t, store)
		next := register[newThing, int](t, db, mapper.Tag("_", "entity=things,codec=stdjson"))
		ok(t, next.Put(ctx, &newThing{1, "a", 7}))
		fails(t, old.Put(ctx, &named[int]{1, "b"}), mapper.ErrSchema, "things 1", "stdjson")
		ok(t, old.Put(ctx, &named[int]{2, "its own"}))
		ok(t, old.Put(ctx, &named[int]{2, "again"}))
		wantEqual(t, fetchAll(t, next), []*newThing{{1, "a", 7}, {2, "again", 0}})

		fails(t, old.Delete(ctx, 1), mapper.ErrSchema, "things 1", "stdjson") // it cannot tell which badge to free
		ok(t, old.Delete(ctx, 2))
		wantSound(t, db)
	})
}
