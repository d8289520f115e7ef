package protobuf_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/codec/protobuf/internal/oldpb"
	"github.com/kvmap/kvmap/codec/protobuf/internal/testpb"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

var wire protobuf.Codec

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func withUnknown[M proto.Message](m M, unknown string) M {
	m.ProtoReflect().SetUnknown([]byte(unknown))
	return m
}

func withExtension(m *testpb.Classic, nested *testpb.Classic) *testpb.Classic {
	proto.SetExtension(m, testpb.E_Nested, nested)
	return m
}

func chain(length int) (m *testpb.Every) {
	for range length {
		m = &testpb.Every{Next: m, Numbers: []int64{1}}
	}
	return m
}

// doubling is small in memory, and has 2^levels messages when it is stored.
func doubling(levels int, leaf *testpb.Every) *testpb.Every {
	for range levels {
		leaf = &testpb.Every{Children: []*testpb.Every{leaf, leaf}}
	}
	return leaf
}

func TestRefusalsNameTheField(t *testing.T) {
	loop := &testpb.Every{}
	listLoop := &testpb.Every{}
	oldLoop := &oldpb.Account{}
	extended := &testpb.Classic{Id: new(int64(1))}
	loop.Next, listLoop.Children, oldLoop.Links = loop, []*testpb.Every{listLoop, listLoop}, map[string]*oldpb.Account{"": oldLoop}
	shared := chain(600)
	deep := chain(600)
	last := deep
	for last.Next != nil {
		last = last.Next
	}
	last.Next = shared

	for name, c := range map[string]struct {
		message any
		kind    error
		field   string
	}{
		"invalid UTF-8":           {&testpb.Every{Next: &testpb.Every{Text: "\xff"}}, errs.ErrInvalid, "Next.Text"},
		"invalid UTF-8 in a list": {&testpb.Every{Children: []*testpb.Every{{}, {Texts: []string{"\xff"}}}}, errs.ErrInvalid, "Children.Texts"},
		"invalid UTF-8 in a key":  {&testpb.Every{Parts: map[string]*testpb.Part{"\xff": {}}}, errs.ErrInvalid, "Parts"},
		"invalid UTF-8, old":      {&oldpb.Account{UserName: "\xff"}, errs.ErrInvalid, "UserName"},
		"required":                {&testpb.Classic{Id: new(int64(1)), Header: &testpb.Classic_Header{}}, errs.ErrInvalid, "Header.Title"},
		"required in extension":   {withExtension(&testpb.Classic{Id: new(int64(1))}, &testpb.Classic{}), errs.ErrInvalid, "[kvmap.test.nested].Id"},
		"negative nanos":          {&testpb.Every{At: &timestamppb.Timestamp{Nanos: -1}}, errs.ErrInvalid, "At"},
		"too many nanos":          {&testpb.Every{Times: []*timestamppb.Timestamp{{Nanos: 1e9}}}, errs.ErrInvalid, "Times"},
		"more than a time":        {&testpb.Every{At: withUnknown(&timestamppb.Timestamp{}, "\x18\x01")}, errs.ErrInvalid, "At"},
		"bad unknown fields":      {&testpb.Every{Part: withUnknown(&testpb.Part{}, "\xff")}, errs.ErrInvalid, "Part"},
		"cycle":                   {loop, doc.ErrTooDeep, "Next.Next."},
		"cycle through a list":    {listLoop, doc.ErrTooDeep, "Children.Children."},
		"cycle, old":              {oldLoop, doc.ErrTooDeep, "Links.Links."},
		"cycle in an extension":   {withExtension(extended, extended), doc.ErrTooDeep, "[kvmap.test.nested]."},
		"too deep":                {chain(doc.MaxDepth), doc.ErrTooDeep, "Next.Next."},
		"too deep the second way": {&testpb.Every{Children: []*testpb.Every{shared, deep}}, doc.ErrTooDeep, "Children.Next."},
		"too many shared parts":   {doubling(80, &testpb.Every{}), doc.ErrTooBig, "Children.Children."},
		"too big":                 {doubling(7, &testpb.Every{Data: make([]byte, 1<<20)}), doc.ErrTooBig, ""},
		"nil":                     {(*testpb.Every)(nil), errs.ErrInvalid, ""},
		"no message":              {&struct{}{}, errs.ErrInvalid, ""},
	} {
		_, err := wire.Marshal(c.message)
		var located *errs.Error
		if !errors.Is(err, c.kind) || c.field != "" && (!errors.As(err, &located) || !strings.HasPrefix(located.Field, c.field)) {
			t.Errorf("%s: got %v, want %v in field %s", name, err, c.kind, c.field)
		}
	}
}

func TestTheDeepestMessageWorksEverywhere(t *testing.T) {
	m := chain(doc.MaxDepth - 1)
	checkEveryForm(t, m)
	stored := catalogType(m)
	if _, err := doc.Normalize(nil, stored, toDoc(stored, m)); err != nil {
		t.Error(err)
	}
	if _, err := support.ToDoc(nil, stored, must(proto.Marshal(chain(doc.MaxDepth)))); !errors.Is(err, doc.ErrTooDeep) {
		t.Errorf("one level deeper: %v", err)
	}
}

func TestNilMessagesInListsMapsAndOneofsComeBackEqual(t *testing.T) {
	checkEveryForm(t, &testpb.Every{
		Children: []*testpb.Every{nil}, Times: []*timestamppb.Timestamp{nil},
		Parts: map[string]*testpb.Part{"": nil}, Choice: &testpb.Every_Piece{},
	})
}

func TestExtensionsComeBack(t *testing.T) {
	m := withExtension(&testpb.Classic{Id: new(int64(1))}, &testpb.Classic{Id: new(int64(2))})
	proto.SetExtension(m, testpb.E_Remark, "kept")
	checkEveryForm(t, m)
}

func TestMapsAreWrittenInOrder(t *testing.T) {
	m := &testpb.Every{Parts: map[string]*testpb.Part{}}
	for i := range 50 {
		m.Parts[fmt.Sprint(i)] = &testpb.Part{}
	}
	if !bytes.Equal(must(wire.Marshal(m)), must(wire.Marshal(m))) {
		t.Error("two payloads of one message differ")
	}
}

func TestMessagesShareNoMemoryWithThePayload(t *testing.T) {
	inner := testpb.Opaque_builder{Id: new("inner"), Data: []byte("data")}.Build()
	for _, m := range []protoadapt.MessageV1{
		withUnknown(&testpb.Every{Text: "text", Data: []byte("data")}, "\xa0\x38\x01"),
		testpb.Opaque_builder{Later: inner}.Build(),
		&oldpb.Account{UserName: "name", Data: []byte("data")},
	} {
		payload := must(wire.Marshal(m))
		got := blank(m)
		if err := wire.Unmarshal(payload, got); err != nil {
			t.Fatal(err)
		}
		clear(payload)
		if !equal(got, m) {
			t.Errorf("got %v, want %v", got, m)
		}
	}
}

func TestARecordFromBeforeARequiredFieldIsRead(t *testing.T) {
	got := &testpb.Classic{Id: new(int64(5))}
	if err := wire.Unmarshal([]byte("\x12\x01x"), got); err != nil || got.Id != nil || got.GetText() != "x" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAWidenedNumberIsNotCutShort(t *testing.T) {
	const wide = "\x80\x80\x80\x80\x10" // 2^32
	for _, c := range []struct {
		into           protoadapt.MessageV1
		payload, field string
	}{
		{&testpb.Every{}, "\x10\x80\x80\x80\x80\x08", "Small"}, // 2^31
		{&testpb.Every{}, "\x18" + wide, "Unsigned32"},
		{&testpb.Every{}, "\x28" + wide, "Zigzag32"},
		{&testpb.Every{}, "\xa2\x01\x06\x10" + wide, "Part.Size"},
		{&testpb.Every{}, "\xe2\x01\x06\x08" + wide, "Colors.key"},
		{&testpb.Opaque{}, "\x3a\x06\x01" + wide, "Colors"},
	} {
		var located *errs.Error
		if err := wire.Unmarshal([]byte(c.payload), c.into); !errors.Is(err, errs.ErrSchema) || !errors.As(err, &located) || located.Field != c.field {
			t.Errorf("%s: got %v", c.field, err)
		}
	}
}

func TestPayloadVector(t *testing.T) {
	m := &testpb.Customer{Id: 42, Email: "a@b", Joined: &timestamppb.Timestamp{Seconds: 1}, FriendIds: []int64{1, 2}}
	const want = "082a" + "1203614062" + "2a020801" + "3a020102"
	if got := hex.EncodeToString(must(wire.Marshal(m))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func blank(m protoadapt.MessageV1) protoadapt.MessageV1 {
	return reflect.New(reflect.TypeOf(m).Elem()).Interface().(protoadapt.MessageV1)
}

func equal(a, b protoadapt.MessageV1) bool {
	return proto.Equal(protoadapt.MessageV2Of(a), protoadapt.MessageV2Of(b))
}

func benchmarkCustomer() *testpb.Customer {
	return &testpb.Customer{
		Id: 42, Email: "ada@example.com", Version: 3, Joined: &timestamppb.Timestamp{Seconds: 1.7e9},
		Home: &testpb.Part{Name: "Prague", Size: 3}, FriendIds: []int64{1, 2, 3}, Color: testpb.Color_COLOR_RED,
	}
}

func BenchmarkMarshal(b *testing.B) {
	m := benchmarkCustomer()
	entity := describe(m, nil)
	buffer := make([]byte, 0, 256)
	b.Run("kvmap", func(b *testing.B) {
		for b.Loop() {
			must(entity.Marshal(buffer, reflect.ValueOf(m).UnsafePointer()))
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			must(proto.MarshalOptions{}.MarshalAppend(buffer, m))
		}
	})
}

func BenchmarkUnmarshal(b *testing.B) {
	entity := describe(benchmarkCustomer(), nil)
	payload := must(wire.Marshal(benchmarkCustomer()))
	b.Run("kvmap", func(b *testing.B) {
		for b.Loop() {
			must(0, entity.Unmarshal(reflect.ValueOf(new(testpb.Customer)).UnsafePointer(), payload))
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			must(0, proto.Unmarshal(payload, new(testpb.Customer)))
		}
	})
}

func BenchmarkToDoc(b *testing.B) {
	m := benchmarkCustomer()
	stored := catalogType(m)
	payload := must(wire.Marshal(m))
	buffer := make([]byte, 0, 256)
	for b.Loop() {
		must(support.ToDoc(buffer, stored, payload))
	}
}
