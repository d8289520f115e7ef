package payload_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/codec"
	_ "github.com/kvmap/kvmap/codec/json"
	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// plugin is a codec that, like most, knows nothing of kv tags.
type plugin struct{}

const pluginName = "stdjson"

func (plugin) Name() string                       { return pluginName }
func (plugin) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (plugin) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() { codec.Register(plugin{}) }

type user struct {
	_     struct{} `kv:"entity=users"`
	ID    int64    `kv:"key"`
	Name  string   `kv:"name=n"`
	Cache string   `kv:"-"`
}

// Ada as a document, and as the payload of each codec.
var (
	ada         = user{ID: 7, Name: "Ada"}
	adaDocument = []byte("\x82\xa2ID\x07\xa1n\xa3Ada")
	adaPayloads = map[string]string{
		record.Msgpack: string(adaDocument),
		record.JSON:    `{"ID":7,"n":"Ada"}`,
		pluginName:     `{"ID":7,"Name":"Ada","Cache":""}`,
	}
)

func model[T any](t *testing.T, codecName string) *schema.Model {
	t.Helper()
	m, err := schema.Build(reflect.TypeFor[T](), map[string]string{"_": "codec=" + codecName})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func converter[T any](t *testing.T, codecName string) *payload.Converter {
	t.Helper()
	m := model[T](t, codecName)
	return payload.New(m.Entity.Type, m)
}

func stored(codecName, text string) record.Record {
	return record.Record{Codec: codecName, Payload: []byte(text)}
}

func TestEachCodecHasItsOwnPayloadAndTheSameDocument(t *testing.T) {
	for name, want := range adaPayloads {
		v := user{ID: 7, Name: "Ada", Cache: "not stored"}
		rec, document, err := converter[user](t, name).Encode(new([]byte), mem.Of(&v), true)
		if err != nil || rec.Codec != name || string(rec.Payload) != want || !bytes.Equal(document, adaDocument) {
			t.Errorf("%s: got %s %q, the document %q, %v", name, rec.Codec, rec.Payload, document, err)
		}
		if v.Cache != "not stored" {
			t.Errorf("%s: encoding changed the value to %+v", name, v)
		}
	}
}

func TestARecordIsReadInItsOwnCodecWhateverTheEntityHasNow(t *testing.T) {
	for current := range adaPayloads {
		c := converter[user](t, current)
		for name, text := range adaPayloads {
			var got user
			err := c.Decode(new(plan.Decoder), new([]byte), mem.Of(&got), stored(name, text), nil)
			if err != nil || got != ada {
				t.Errorf("%s read as %s: got %+v, %v", name, current, got, err)
			}
		}
	}
}

func TestAMsgpackPayloadIsItsDocumentWithoutACopy(t *testing.T) {
	document, err := converter[user](t, record.JSON).Doc(new([]byte), record.Record{Codec: record.Msgpack, Payload: adaDocument})
	if err != nil || &document[0] != &adaDocument[0] {
		t.Errorf("got a copy, or %v", err)
	}
}

func TestOnlyBuiltInCodecsConvertWithoutTheGoType(t *testing.T) {
	c := payload.New(model[user](t, record.Msgpack).Entity.Type, nil)
	for name, text := range adaPayloads {
		document, docErr := c.Doc(new([]byte), stored(name, text))
		back, backErr := c.FromDoc(name, adaDocument)
		if name == pluginName {
			if !errors.Is(docErr, payload.ErrNoCodec) || !errors.Is(backErr, payload.ErrNoCodec) {
				t.Errorf("%s: got %v and %v", name, docErr, backErr)
			}
			continue
		}
		if docErr != nil || backErr != nil || !bytes.Equal(document, adaDocument) || string(back) != text {
			t.Errorf("%s: got %q, %v and %q, %v", name, document, docErr, back, backErr)
		}
	}
}

func TestAMissingCodecIsToldFromABadPayload(t *testing.T) {
	c := converter[user](t, record.Msgpack)
	for _, bad := range []struct {
		rec  record.Record
		want error
		says string
	}{
		{stored("cbor", "x"), payload.ErrNoCodec, "the codec cbor, which this program has not registered"},
		{stored(record.Protobuf, "\x08\x07"), payload.ErrNoCodec, "kvmap/codec/protobuf"},
		{stored(record.Msgpack, "\x82\xa2ID"), errs.ErrCorrupt, "malformed"},
		{stored(record.Msgpack, string(adaDocument)+"\x00"), errs.ErrCorrupt, "bytes follow the value"},
		{stored(record.JSON, `{"ID":`), errs.ErrCorrupt, "malformed"},
		{stored(record.JSON, `{"ID":"7"}`), errs.ErrSchema, "does not fit int64"},
		{stored(pluginName, `{"ID":"7"}`), errs.ErrSchema, "codec " + pluginName},
	} {
		err := c.Decode(new(plan.Decoder), new([]byte), mem.Of(new(user)), bad.rec, nil)
		wantNoCodec := errors.Is(bad.want, payload.ErrNoCodec)
		if !errors.Is(err, bad.want) || errors.Is(err, payload.ErrNoCodec) != wantNoCodec || !strings.Contains(err.Error(), bad.says) {
			t.Errorf("%s %q: got %v, want %v that says %q", bad.rec.Codec, bad.rec.Payload, err, bad.want, bad.says)
		}
	}
}

func TestRewriteKeepsTheRecordsCodec(t *testing.T) {
	c := converter[user](t, record.Msgpack)
	changed := bytes.ReplaceAll(adaDocument, []byte("Ada"), []byte("Eve"))
	for name, text := range adaPayloads {
		rec, err := c.Rewrite(stored(name, text), changed)
		if err != nil || rec.Codec != name || string(rec.Payload) != strings.ReplaceAll(text, "Ada", "Eve") {
			t.Errorf("%s: got %s %q, %v", name, rec.Codec, rec.Payload, err)
		}
	}
}

func TestAPluginsDocumentIsWhatItReadsBack(t *testing.T) {
	type secretive struct {
		_    struct{} `kv:"entity=users"`
		ID   int64    `kv:"key"`
		Name string   `json:"-"`
	}
	_, document, err := converter[secretive](t, pluginName).Encode(new([]byte), mem.Of(&secretive{ID: 7, Name: "Ada"}), true)
	if want := "\x82\xa2ID\x07\xa4Name\xa0"; err != nil || string(document) != want {
		t.Errorf("got %q, %v, want %q", document, err, want)
	}
}

func TestRewriteDoesNotChangeAnInterfaceInAPluginsRecord(t *testing.T) {
	type note struct {
		_     struct{} `kv:"entity=notes"`
		ID    int64    `kv:"key"`
		Extra any
	}
	c := converter[note](t, pluginName)
	rec, _, err := c.Encode(new([]byte), mem.Of(&note{ID: 1, Extra: "x"}), false)
	if err != nil {
		t.Fatal(err)
	}
	rewritten, err := c.Rewrite(rec, []byte("\x82\xa2ID\x02\xa5Extra\xa1x"))
	if want := `{"ID":2,"Extra":"x"}`; err != nil || string(rewritten.Payload) != want {
		t.Errorf("changing another field: got %s, %v, want %s", rewritten.Payload, err, want)
	}
	if _, err := c.Rewrite(rec, []byte("\x82\xa2ID\x01\xa5Extra\xa1y")); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("changing that field: got %v", err)
	}
}

func TestAPluginsRecordIsIntactOnlyIfTheTypeHoldsAllOfIt(t *testing.T) {
	c := converter[user](t, pluginName)
	if err := c.CheckLossless(stored(pluginName, adaPayloads[pluginName])); err != nil {
		t.Error(err)
	}
	if err := c.CheckLossless(stored(pluginName, `{"ID":7,"Name":"Ada","Cache":"","Age":36}`)); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("with a field that the type lacks: got %v", err)
	}
}

func TestAPluginIsNeverGivenACycle(t *testing.T) {
	type link struct {
		_    struct{} `kv:"entity=links"`
		ID   int64    `kv:"key"`
		Next *link
	}
	loop := &link{ID: 1}
	loop.Next = loop
	_, _, err := converter[link](t, pluginName).Encode(new([]byte), mem.Of(loop), false)
	// The plugin's own refusal of a cycle would name the codec.
	if !errors.Is(err, errs.ErrInvalid) || !strings.HasPrefix(err.Error(), "the value has a pointer cycle") {
		t.Errorf("got %v", err)
	}
}
