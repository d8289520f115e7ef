package mappersuite_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// masked is stored under a random pad, and maskedIfSet is too unless it is empty.
type (
	masked      string
	maskedIfSet string
)

func (m masked) MarshalBinary() ([]byte, error) {
	pad := []byte(rand.Text())
	form := slices.Clone(pad)
	for i, b := range []byte(m) {
		form = append(form, b^pad[i%len(pad)])
	}
	return form, nil
}

func (m *masked) UnmarshalBinary(form []byte) error {
	pad := form[:len(rand.Text())]
	text := form[len(pad):]
	for i := range text {
		text[i] ^= pad[i%len(pad)]
	}
	*m = masked(text)
	return nil
}

func (m maskedIfSet) MarshalBinary() ([]byte, error) {
	if m == "" {
		return nil, errors.New("it is empty")
	}
	return masked(m).MarshalBinary()
}

func (m *maskedIfSet) UnmarshalBinary(form []byte) error { return (*masked)(m).UnmarshalBinary(form) }

// verbatim has binary methods that change nothing.
type verbatim string

func (v verbatim) MarshalBinary() ([]byte, error)     { return []byte(v), nil }
func (v *verbatim) UnmarshalBinary(form []byte) error { *v = verbatim(form); return nil }

type grade int

func (g grade) MarshalBinary() ([]byte, error)     { return []byte{'A' + byte(g)}, nil }
func (g *grade) UnmarshalBinary(form []byte) error { *g = grade(form[0] - 'A'); return nil }

type streamed struct{ x, y int }

func (s streamed) EncodeMsgpack(e *msgpack.Encoder) error  { return e.EncodeMulti(s.x, s.y) }
func (s *streamed) DecodeMsgpack(d *msgpack.Decoder) error { return d.DecodeMulti(&s.x, &s.y) }

type packed struct{ words []string }

func (p packed) MarshalMsgpack() ([]byte, error)     { return msgpack.Marshal(p.words) }
func (p *packed) UnmarshalMsgpack(form []byte) error { return msgpack.Unmarshal(form, &p.words) }

// caseless loses case in its text, and scaled loses its unexported field.
type (
	caseless struct{ text string }
	scaled   struct {
		Units int
		scale int
	}
)

func (l caseless) MarshalText() ([]byte, error)     { return []byte(strings.ToLower(l.text)), nil }
func (l *caseless) UnmarshalText(form []byte) error { l.text = string(form); return nil }
func (l *caseless) Cmp(other *caseless) int         { return strings.Compare(l.text, other.text) }
func (s scaled) Equal(other scaled) bool            { return s == other }

type patient struct {
	_       struct{}  `kv:"entity=patients"`
	ID      uuid.UUID `kv:"key,auto"`
	Secret  masked
	Note    maskedIfSet
	Ward    verbatim
	Grade   grade
	Bed     streamed
	Diet    packed
	Surname caseless
	Dose    scaled
}

func TestMarshallingMethodsAreUsedWhateverTheKind(t *testing.T) {
	for _, codec := range []string{"codec=msgpack", "codec=json"} {
		ctx := t.Context()
		store := memory.New()
		patients := register[patient, uuid.UUID](t, newDB(t, store), mapper.Tag("_", codec))
		want := &patient{Secret: "078-05-1120", Ward: "east", Grade: 2, Bed: streamed{3, 4}, Diet: packed{[]string{"vegan"}}}
		ok(t, patients.Insert(ctx, want))
		got, err := patients.Where(
			mapper.Prefix("Ward", "ea"), mapper.Eq("Grade", 2), mapper.Eq("Bed", streamed{3, 4}), mapper.Ge("ID", want.ID),
		).First(ctx)
		ok(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		if stored := onlyValue(t, store, "patients"); bytes.Contains(stored, []byte(want.Secret)) || !bytes.Contains(stored, []byte("east")) {
			t.Fatalf("the record is %q", stored)
		}
		_, err = patients.Where().OrderBy("Grade").First(ctx)
		fails(t, err, mapper.ErrInvalid, "Grade", "Convert")
	}
}

func TestAValueThatWouldComeBackUnequalIsRefused(t *testing.T) {
	patients := register[patient, uuid.UUID](t, newDB(t, memory.New()))
	ok(t, patients.Insert(t.Context(), &patient{Surname: caseless{"ada"}, Dose: scaled{Units: 5}}))
	fails(t, patients.Insert(t.Context(), &patient{Surname: caseless{"Ada"}}), mapper.ErrInvalid, "Surname", "Cmp")
	fails(t, patients.Insert(t.Context(), &patient{Dose: scaled{5, 2}}), mapper.ErrInvalid, "Dose", "Equal")
}

func TestAFormThatDiffersEachTimeIsNeverCompared(t *testing.T) {
	const cause = "differs each time"
	ctx := t.Context()
	db := newDB(t, memory.New())
	_, err := mapper.Register[patient, uuid.UUID](ctx, db, mapper.Tag("Secret", "unique"))
	fails(t, err, mapper.ErrInvalid, "Secret", cause)
	_, err = mapper.Register[struct{ ID masked }, masked](ctx, db, mapper.Tag("_", "entity=masks"), mapper.Tag("ID", "key"))
	fails(t, err, mapper.ErrInvalid, "ID", cause)

	patients := register[patient, uuid.UUID](t, db, mapper.Tag("Note", "unique"))
	ok(t, patients.Insert(ctx, &patient{Secret: "a"}))
	fails(t, patients.Insert(ctx, &patient{Note: "a"}), mapper.ErrInvalid, "Note", cause)
	for _, value := range []any{masked("a"), "a", masked("")} {
		_, err = patients.Where(mapper.Eq("Secret", value)).Count(ctx)
		fails(t, err, mapper.ErrInvalid, "Secret", cause)
	}

	secrets, err := kv.Open[masked](ctx, db, "secrets")
	ok(t, err)
	_, err = secrets.CompareAndSwap(ctx, "k", "a", "b")
	fails(t, err, mapper.ErrInvalid, cause)
}

func TestAStoredNumberKeepsItsOrderThoughItHasBinaryMethods(t *testing.T) {
	db := newDB(t, memory.New())
	tags := []mapper.RegisterOption{mapper.Tag("_", "entity=grades"), mapper.Tag("ID", "key,auto")}
	ok(t, register[struct{ ID int }, int](t, db, tags...).Insert(t.Context(), &struct{ ID int }{}))
	grades := register[struct{ ID grade }, grade](t, db, tags...)
	_, err := grades.Where(mapper.Gt("ID", grade(0))).First(t.Context())
	ok(t, err)
}

func onlyValue(t *testing.T, store stores.Store, space string) (value []byte) {
	t.Helper()
	ok(t, txn.Each(t.Context(), store, stores.Range{Space: space}, func(e stores.Entry) error {
		value = bytes.Clone(e.Value)
		return nil
	}))
	return value
}
