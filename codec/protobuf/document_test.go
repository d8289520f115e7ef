package protobuf_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/kvmap/kvmap/codec/protobuf/internal/oldpb"
	"github.com/kvmap/kvmap/codec/protobuf/internal/testpb"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/message"
)

var support = must(message.Registered())

func describe(m protoadapt.MessageV1, names map[string]string) message.Type {
	return must(support.Describe(reflect.TypeOf(m).Elem(), names))
}

// catalogType returns the union of the messages' shapes, as read from a store.
func catalogType(first protoadapt.MessageV1, more ...protoadapt.MessageV1) *shape.Type {
	t := describe(first, nil).Shape()
	for _, m := range more {
		t = must(shape.Merge(t, describe(m, nil).Shape())).Type
	}
	stored := new(shape.Type)
	return must(stored, json.Unmarshal(must(json.Marshal(t)), stored))
}

func toDoc(t *shape.Type, m protoadapt.MessageV1) []byte {
	return must(support.ToDoc(nil, t, must(wire.Marshal(m))))
}

func fromDoc[M protoadapt.MessageV1](t *shape.Type, document []byte, into M) M {
	return must(into, wire.Unmarshal(must(support.FromDoc(nil, t, document)), into))
}

// checkEveryForm takes m to each form that a record can have, and back.
func checkEveryForm(t interface{ Fatalf(string, ...any) }, m protoadapt.MessageV1) {
	stored := catalogType(m)
	plain := blank(m)
	document := toDoc(stored, m)
	text := must(jsondoc.Append(nil, stored, document))
	for form, got := range map[string]protoadapt.MessageV1{
		"the plain library": must(plain, proto.Unmarshal(must(wire.Marshal(m)), protoadapt.MessageV2Of(plain))),
		"a document":        fromDoc(stored, document, blank(m)),
		"JSON":              fromDoc(stored, must(jsondoc.Parse(nil, stored, text)), blank(m)),
	} {
		if !equal(got, m) {
			t.Fatalf("by way of %s: got %v, want %v", form, got, m)
		}
	}
}

var kinds = []protoadapt.MessageV1{
	&testpb.Every{}, &testpb.Classic{}, &testpb.Opaque{}, &oldpb.Account{}, &structpb.Struct{}, &timestamppb.Timestamp{},
}

func random(t *rapid.T, kind protoadapt.MessageV1) protoadapt.MessageV1 {
	m := blank(kind)
	fill(t, protoadapt.MessageV2Of(m).ProtoReflect(), 0)
	return m
}

func TestRandomMessagesComeBackEqual(t *testing.T) {
	for _, kind := range kinds {
		t.Run(reflect.TypeOf(kind).Elem().Name(), rapid.MakeCheck(func(t *rapid.T) { checkEveryForm(t, random(t, kind)) }))
	}
}

// agrees checks that the document of a payload says what the library reads in it.
func agrees(t interface{ Fatalf(string, ...any) }, kind protoadapt.MessageV1, stored *shape.Type, payload []byte) {
	want := blank(kind)
	before := bytes.Clone(payload)
	document, err := support.ToDoc(nil, stored, payload)
	if !bytes.Equal(payload, before) {
		t.Fatalf("ToDoc changed the payload")
	}
	if unreadable := wire.Unmarshal(payload, want); unreadable != nil || errors.Is(err, errs.ErrSchema) || errors.Is(err, errs.ErrInvalid) {
		return
	}
	if err != nil {
		t.Fatalf("the library reads %x, and ToDoc says %v", payload, err)
	}
	if got := fromDoc(stored, document, blank(kind)); !bytes.Equal(canonical(got), canonical(want)) && !equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// canonical gives the tags of unknown fields their shortest form, as the library
// does on the first reading.
func canonical(m protoadapt.MessageV1) []byte {
	return must(proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(protoadapt.MessageV2Of(m)))
}

func TestConcatenatedPayloadsMergeAsInProtobuf(t *testing.T) {
	stored := catalogType(&testpb.Every{})
	rapid.Check(t, func(t *rapid.T) {
		var payload []byte
		for range 3 {
			payload = append(payload, must(wire.Marshal(random(t, &testpb.Every{})))...)
		}
		must(support.ToDoc(nil, stored, payload))
		agrees(t, &testpb.Every{}, stored, payload)
	})
}

func FuzzToDoc(f *testing.F) {
	f.Add(must(wire.Marshal(chain(3))))
	f.Add(must(wire.Marshal(&testpb.Every{
		Text: "a", At: timestamppb.Now(), Singles: []float32{1}, Choice: &testpb.Every_Piece{},
		Parts: map[string]*testpb.Part{"a": {Size: 1}}, Stamps: map[uint64]*timestamppb.Timestamp{1: {}},
	})))
	f.Add(must(wire.Marshal(&testpb.Classic{Id: new(int64(1)), Loose: []uint32{1, 2}, Row: []*testpb.Classic_Row{{}}})))
	every := catalogType(&testpb.Every{})
	classic := catalogType(&testpb.Classic{})
	f.Fuzz(func(t *testing.T, payload []byte) {
		agrees(t, &testpb.Every{}, every, payload)
		agrees(t, &testpb.Classic{}, classic, payload)
	})
}

func FuzzFromDoc(f *testing.F) {
	stored := catalogType(&testpb.Every{})
	f.Add(toDoc(stored, chain(3)))
	f.Add(toDoc(stored, withUnknown(&testpb.Every{At: timestamppb.Now(), Blobs: map[bool][]byte{true: {1}}}, "\xa0\x38\x01")))
	f.Fuzz(func(t *testing.T, document []byte) {
		if payload, err := support.FromDoc(nil, stored, document); err == nil {
			agrees(t, &testpb.Every{}, stored, payload)
		}
	})
}

func TestUnsetFieldsCompareAsTheirGettersSay(t *testing.T) {
	stored := catalogType(&testpb.Every{})
	document := toDoc(stored, &testpb.Every{Data: []byte{}, Numbers: []int64{}})
	for name, want := range map[string]string{
		"Id": "\x14", "Color": "\x14", "Text": "\x02\x00", "Data": "\x01\x00", "Flag": "\x26",
		"Maybe": "\x00", "MaybeData": "\x00", "Word": "\x00", "At": "\x00", "Part.Name": "\x00", "Numbers": "\x00", "Parts": "\x00",
	} {
		if got := must(must(doc.Resolve(stored, name, false)).AppendTuple(nil, document)); string(got) != want {
			t.Errorf("%s compares as %x, want %x", name, got, want)
		}
	}
}

func TestANumberIsNeverCutShort(t *testing.T) {
	narrow := catalogType(&testpb.OrderV1{})
	if _, err := support.ToDoc(nil, narrow, must(wire.Marshal(&testpb.OrderV2{Total: 1 << 40}))); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("ToDoc: %v", err)
	}
	if _, err := support.FromDoc(nil, narrow, must(msgp.AppendMapStrIntf(nil, map[string]any{"Total": int64(1 << 40)}))); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("FromDoc: %v", err)
	}
}

func TestTwoMembersOfAOneofAreRefused(t *testing.T) {
	_, err := support.FromDoc(nil, catalogType(&testpb.Every{}), must(msgp.AppendMapStrIntf(nil, map[string]any{"Word": "", "Count": 0})))
	if !errors.Is(err, errs.ErrInvalid) {
		t.Error(err)
	}
}

func TestAnOldProgramKeepsWhatItDoesNotKnow(t *testing.T) {
	type line = testpb.OrderV2_Line
	voucher := &testpb.OrderV2_Voucher{Voucher: "v"}
	card := &testpb.OrderV2_Card{Card: "c"}
	for name, c := range map[string]struct {
		stored *testpb.OrderV2
		change func(*testpb.OrderV1)
		want   *testpb.OrderV2
	}{
		"a change to what was read": {
			&testpb.OrderV2{Note: "n", PaidBy: voucher},
			func(o *testpb.OrderV1) { o.Total = 5 },
			&testpb.OrderV2{Note: "n", PaidBy: voucher, Total: 5},
		},
		"a fresh message": {
			&testpb.OrderV2{Note: "n", PaidBy: voucher, Total: 5, Lines: []*line{{Sku: "a", Quantity: 2}}},
			func(o *testpb.OrderV1) { *o = testpb.OrderV1{Lines: []*testpb.OrderV1_Line{{Sku: "a"}}} },
			&testpb.OrderV2{Note: "n", PaidBy: voucher, Lines: []*line{{Sku: "a", Quantity: 2}}},
		},
		"a message passed on from a newer client": {
			&testpb.OrderV2{Note: "old", PaidBy: card},
			func(o *testpb.OrderV1) {
				must(o, wire.Unmarshal(must(wire.Marshal(&testpb.OrderV2{Note: "new", PaidBy: voucher})), o))
			},
			&testpb.OrderV2{Note: "new", PaidBy: voucher},
		},
		"a known member over one that was read": {
			&testpb.OrderV2{PaidBy: voucher, Parent: &testpb.OrderV2{PaidBy: voucher}},
			func(o *testpb.OrderV1) {
				o.Payment = &testpb.OrderV1_Card{Card: "c"}
				o.Parent.Payment = o.Payment
			},
			&testpb.OrderV2{PaidBy: card, Parent: &testpb.OrderV2{PaidBy: card}},
		},
		"a known member in a fresh message": {
			&testpb.OrderV2{PaidBy: voucher},
			func(o *testpb.OrderV1) { *o = testpb.OrderV1{Payment: &testpb.OrderV1_Card{Card: "c"}} },
			&testpb.OrderV2{PaidBy: card},
		},
		"edits to a list": {
			&testpb.OrderV2{Lines: []*line{{Sku: "a", Quantity: 1}, {Sku: "a", Quantity: 2}, {Sku: "b", Quantity: 3}}},
			func(o *testpb.OrderV1) { o.Lines, o.Lines[2].Sku = o.Lines[1:], "c" },
			&testpb.OrderV2{Lines: []*line{{Sku: "a", Quantity: 2}, {Sku: "c", Quantity: 3}}},
		},
		"an element more": {
			&testpb.OrderV2{Lines: []*line{{Sku: "a", Quantity: 1}}},
			func(o *testpb.OrderV1) { o.Lines = append(o.Lines, &testpb.OrderV1_Line{Sku: "a"}) },
			&testpb.OrderV2{Lines: []*line{{Sku: "a", Quantity: 1}, {Sku: "a"}}},
		},
		"fields that nobody knows, once": {
			withUnknown(&testpb.OrderV2{Note: "n"}, "\xa0\x38\x01"),
			func(*testpb.OrderV1) {},
			withUnknown(&testpb.OrderV2{Note: "n"}, "\xa0\x38\x01"),
		},
	} {
		all := catalogType(&testpb.OrderV1{}, &testpb.OrderV2{})
		read := &testpb.OrderV1{}
		c.change(must(read, wire.Unmarshal(must(wire.Marshal(c.stored)), read)))
		kept, err := doc.KeepUndeclared(nil, all, describe(read, nil).Shape(), toDoc(all, read), toDoc(all, c.stored))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := fromDoc(all, kept, &testpb.OrderV2{}); !proto.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
