package leaksuite_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type address struct {
	Street string
	Number int64
}

// code is a type whose marshaler quotes the value that it refuses.
type code struct{ text string }

func (c code) MarshalText() ([]byte, error) {
	if strings.HasSuffix(c.text, "!") {
		return nil, fmt.Errorf("bad code %q", c.text)
	}
	return []byte(c.text), nil
}

func (c *code) UnmarshalText(text []byte) error {
	c.text = string(text)
	return nil
}

// token has a conversion that quotes the value that it refuses.
type token struct{ text string }

func tokenConversion(readable *bool) mapper.Option {
	to := func(v token) (string, error) { return v.text, nil }
	return mapper.Convert(to, func(text string) (token, error) {
		if !*readable {
			return token{}, fmt.Errorf("bad token %q", text)
		}
		return token{text}, nil
	})
}

type clinic struct {
	_        struct{}   `kv:"entity=clinics"`
	ID       int64      `kv:"key"`
	NewestID int64      `kv:"ref=patients"`
	Newest   *patient   `kv:"join=NewestID"`
	Patients []*patient `kv:"backref=ClinicID"`
}

type patient struct {
	_        struct{} `kv:"entity=patients"`
	ID       int64    `kv:"key,auto"`
	Email    string
	Name     string `kv:"fold"`
	Notes    string
	Tags     []string
	Number   int64
	Visit    int
	Balance  decimal.Decimal
	Photo    []byte
	Nick     *string
	Home     address
	Labels   map[string]string
	Extra    any
	Code     code
	Token    token
	ClinicID int64 `kv:"ref=clinics"`
	Referrer int64 `kv:"ref=clinics"`
}

const patients = 6

func newPatient(i int) *patient {
	text := fmt.Sprint(textMark, i)
	return &patient{
		Email: text, Name: text, Notes: "seen by " + textMark + " " + text, Tags: []string{textMark, text},
		Number: numberMark + int64(i%2), Visit: i, Balance: decimal.NewFromInt(numberMark), Photo: []byte(text), Nick: &text,
		Home: address{Street: text, Number: numberMark}, Labels: map[string]string{textMark: text}, Extra: text,
		Code: code{text}, Token: token{text}, ClinicID: int64(1 + i%2),
	}
}

// scenario is one entity's life, with or without the tag encrypt.
type scenario struct {
	t        *testing.T
	seen     *evidence
	store    stores.Store
	ordered  bool
	readable bool
	options  []mapper.RegisterOption
	db       *mapper.DB
	patients *mapper.Collection[patient, int64]
	clinics  *mapper.Collection[clinic, int64]
}

func newScenario(t *testing.T, store stores.Store, seen *evidence, encrypted bool) *scenario {
	s := &scenario{t: t, seen: seen, store: store, ordered: store.Capabilities().Ordered, readable: true}
	options := append(seen.observers(), tokenConversion(&s.readable))
	if encrypted {
		options = append(options, mapper.EncryptionKeys(firstKey))
		s.options = append(s.options, mapper.Tag("_", "encrypt"))
	}
	if encrypted && s.ordered {
		s.options = append(s.options, mapper.Tag("Visit", "clear"))
	}
	s.db = must(mapper.New(t.Context(), store, options...))(t)
	t.Cleanup(func() { ok(t, s.db.Close()) })
	if s.ordered {
		s.options = append(s.options, mapper.Tag("_", "changes"), mapper.Tag("Notes", "words"),
			mapper.Tag("ClinicID", "ondelete=restrict"), mapper.Unique("Email"), mapper.Unique("Nick"),
			mapper.Index("Name"), mapper.Index("Tags"), mapper.Index("Number+-Visit"), mapper.Index("-Email+Number"),
			mapper.Index("Balance"), mapper.Index("Home"), mapper.Index("Photo", mapper.Gt("Visit", 1)))
	}
	s.patients = must(mapper.Register[patient, int64](t.Context(), s.db, s.options...))(t)
	if s.ordered {
		s.clinics = must(mapper.Register[clinic, int64](t.Context(), s.db))(t)
	}
	return s
}

func (s *scenario) run() {
	if s.ordered {
		ok(s.t, s.clinics.Put(s.t.Context(), &clinic{ID: 1}, &clinic{ID: 2}, &clinic{ID: 3}))
		defer s.watch(must(s.patients.Position(s.t.Context()))(s.t))
	}
	s.write()
	s.query()
	s.fail()
	if s.ordered {
		s.relate()
		s.maintain()
	}
	dir := s.t.TempDir()
	ok(s.t, s.db.Backup(s.t.Context(), filepath.Join(dir, "backup")))
	s.seen.addFiles(s.t, "backup", dir)
	s.seen.addSpaces(s.t, s.store)
}

func (s *scenario) write() {
	t, ctx, c := s.t, s.t.Context(), s.patients
	ok(t, c.Insert(ctx, newPatient(0)))
	ok(t, c.Put(ctx, newPatient(1)))
	must(c.Import(ctx, func(yield func(*patient, error) bool) { yield(newPatient(2), nil) }))(t)
	for i := 3; i <= patients; i++ {
		must(c.Upsert(ctx, int64(100_000+i), func(p *patient) error {
			id := p.ID
			*p = *newPatient(i)
			p.ID = id
			return nil
		}))(t)
	}
	edit := func(p *patient) error {
		p.Notes += " and " + textMark + "again"
		return nil
	}
	must(c.Modify(ctx, 100_003, edit))(t)
	equal(t, must(c.Where(mapper.Eq("Email", textMark+"4")).Update(ctx, edit))(t), 1)
	equal(t, must(c.Where(mapper.Eq("Email", textMark+"6")).Delete(ctx))(t), 1)
}

func (s *scenario) query() {
	t, ctx := s.t, s.t.Context()
	for _, test := range []struct {
		cond mapper.Cond
		want int
		// plan is a part of the explanation, on an ordered store.
		plan string
	}{
		{mapper.Eq("Email", textMark+"1"), 1, "get by unique index Email"},
		{mapper.In("Nick", textMark+"1", textMark+"2", textMark), 2, "get by unique index Nick"},
		{mapper.Eq("Name", strings.ToUpper(textMark)+"1"), 1, "index Name"},
		{mapper.Contains("Tags", textMark), patients, "index Tags"},
		{mapper.And(mapper.Contains("Tags", textMark), mapper.Eq("Name", textMark+"2")), 1, "intersect"},
		{mapper.Or(mapper.Contains("Tags", textMark+"1"), mapper.Eq("Name", textMark+"2")), 2, " + "},
		{mapper.Match("Notes", textMark+" seen"), patients, "words(Notes)"},
		{mapper.Match("Notes", textMark+"ag*"), 2, ""},
		{mapper.And(mapper.Eq("Number", numberMark), mapper.Gt("Visit", 0)), 2, "index Number+-Visit"},
		{mapper.Eq("Balance", decimal.RequireFromString(fmt.Sprint(numberMark, ".00"))), patients, "index Balance"},
		{mapper.Eq("Home", address{Street: textMark + "3", Number: numberMark}), 1, "index Home"},
		{mapper.And(mapper.Eq("Photo", []byte(textMark+"3")), mapper.Gt("Visit", 1)), 1, "index Photo"},
		{mapper.Prefix("Email", textMark), patients, ""},
		{mapper.Gt("Number", numberMark), patients / 2, ""},
		{mapper.Ne("Email", textMark+"1"), patients - 1, ""},
		{mapper.Eq("Labels."+textMark, textMark+"1"), 1, ""},
	} {
		q := s.patients.Where(test.cond)
		plan := q.Explain()
		s.seen.add("plans", []byte(plan))
		if s.ordered && !strings.Contains(plan, test.plan) {
			t.Errorf("the plan %q lacks %q", plan, test.plan)
		}
		equal(t, len(must(q.List(ctx))(t)), test.want)
		equal(t, must(q.Count(ctx))(t), test.want)
		type row struct{ Email string }
		for _, r := range must(mapper.Select[row](ctx, q))(t) {
			equal(t, strings.HasPrefix(r.Email, textMark), true)
		}
	}
	for _, order := range []string{"Email", "-Name", "Number", "-Labels." + textMark} {
		q := s.patients.Where().OrderBy(order)
		s.seen.add("plans", []byte(q.Explain()))
		first, cursor, err := q.Page(ctx, "", 4)
		ok(t, err)
		s.seen.add("page cursors", []byte(cursor))
		rest, _, err := q.Page(ctx, cursor, 4)
		ok(t, err)
		equal(t, slices.Concat(first, rest), must(q.List(ctx))(t))
	}
}

// failure adds an error to the evidence, as a source of its own.
func (s *scenario) failure(name string, kind, err error) {
	s.t.Helper()
	fails(s.t, err, kind)
	s.seen.addError("error of "+name, err)
}

func (s *scenario) fail() {
	ctx, c := s.t.Context(), s.patients
	mistyped := mapper.Eq("Number", textMark)
	s.failure("a condition", mapper.ErrInvalid, errorOf(c.Where(mistyped).List(ctx)))
	s.failure("a decimal", mapper.ErrInvalid, errorOf(c.Where(mapper.Eq("Balance", []string{textMark})).Count(ctx)))
	s.failure("a map's key", mapper.ErrInvalid, errorOf(c.Where(mapper.Eq("Labels."+textMark, 1)).List(ctx)))
	s.failure("a scope", mapper.ErrInvalid, errorOf(c.Scope(mistyped).Get(ctx, 100_003)))
	s.failure("a deletion", mapper.ErrInvalid, errorOf(c.Where(mistyped).Delete(ctx)))
	s.seen.add("error of Explain", []byte(c.Where(mistyped).Explain()))

	bad := newPatient(7)
	bad.Code.text += "!"
	s.failure("a marshaler in a condition", mapper.ErrInvalid, errorOf(c.Where(mapper.Eq("Code", bad.Code)).List(ctx)))
	s.failure("a marshaler in Put", mapper.ErrInvalid, c.Put(ctx, bad))
	s.failure("a marshaler in Import", mapper.ErrInvalid, errorOf(c.Import(ctx, func(yield func(*patient, error) bool) { yield(bad, nil) })))
	s.failure("a marshaler in Modify", mapper.ErrInvalid, errorOf(c.Modify(ctx, 100_003, func(p *patient) error {
		p.Code = bad.Code
		return nil
	})))

	s.readable = false
	s.failure("a conversion in Get", mapper.ErrSchema, errorOf(c.Get(ctx, 100_003)))
	s.failure("a conversion in List", mapper.ErrSchema, errorOf(c.Where().List(ctx)))
	s.failure("a conversion in Modify", mapper.ErrSchema, errorOf(c.Modify(ctx, 100_003, func(*patient) error { return nil })))
	type tokens struct{ Token token }
	s.failure("a conversion in Select", mapper.ErrSchema, errorOf(mapper.Select[tokens](ctx, c.Where())))
	filtered := c.Where().Filter(func(*patient) bool { return true })
	s.failure("a conversion in a filtered Select", mapper.ErrSchema, errorOf(mapper.Select[tokens](ctx, filtered)))
	s.readable = true
}

func (s *scenario) relate() {
	t, ctx := s.t, s.t.Context()
	equal(t, len(must(s.clinics.With("Patients").Get(ctx, 1))(t).Patients), patients/2)
	equal(t, must(s.clinics.Where(mapper.Has("Patients")).Count(ctx))(t), 2)
	equal(t, must(s.clinics.Where(mapper.Has("Patients", mapper.Eq("Name", textMark+"1"))).Count(ctx))(t), 1)
	s.failure("Has", mapper.ErrInvalid, errorOf(s.clinics.Where(mapper.Has("Patients", mapper.Eq("Number", textMark))).List(ctx)))
	s.failure("a path", mapper.ErrInvalid, errorOf(s.clinics.Where(mapper.Eq("Newest.Number", textMark)).List(ctx)))
	fails(t, s.clinics.Delete(ctx, 1), mapper.ErrReferenced)
	ok(t, s.clinics.Delete(ctx, 3))

	clash := s.patients.Put(ctx, newPatient(1))
	fails(t, clash, mapper.ErrExists)
	s.seen.addError("clashes", clash)
	orphan := newPatient(8)
	orphan.ClinicID = numberMark
	s.failure("a reference", mapper.ErrConstraint, s.patients.Put(ctx, orphan))
}

func (s *scenario) maintain() {
	t, ctx := s.t, s.t.Context()
	s.patients = must(mapper.Register[patient, int64](ctx, s.db, append(s.options, mapper.Unique("Home.Street"))...))(t)
	ok(t, s.patients.Reindex(ctx))
	equal(t, len(must(s.db.Verify(ctx))(t)), 0)
	must(s.patients.Modify(ctx, 100_003, func(p *patient) error {
		p.Referrer = numberMark
		return nil
	}))(t)
	problems := must(s.db.Verify(ctx))(t)
	equal(t, len(problems), 1)
	s.seen.addError("error of Verify", errors.Join(problems[0].Err, errors.New(problems[0].String())))
}

func (s *scenario) watch(from string) {
	if s.t.Failed() {
		return
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for change, err := range s.patients.Watch(ctx, from) {
		ok(s.t, err)
		s.seen.add("watch cursors", []byte(change.Cursor))
		if change.New == nil {
			equal(s.t, change.Old.Email, textMark+"6")
			return
		}
	}
}

// neverMarked are the sources that need not show a mark without the tag. The logger leaves out lines that repeat.
var neverMarked = []string{"clashes", "watch cursors", "log lines"}

// valueless are the sources that show no mark even without the tag.
var valueless = []string{"plans", "spans"}

// withAndWithoutTheTag demands that no source has a mark with the tag, and that those with values have one without it.
func withAndWithoutTheTag(t *testing.T, collect func(t *testing.T, seen *evidence, encrypted bool)) {
	for _, encrypted := range []bool{true, false} {
		t.Run(fmt.Sprint("encrypt=", encrypted), func(t *testing.T) {
			var seen evidence
			collect(t, &seen, encrypted)
			for _, source := range seen.sources() {
				found := seen.marked(source)
				hidden := encrypted || slices.Contains(valueless, source)
				if hidden && found != nil {
					t.Errorf("%s: found %q", source, found)
				}
				if !hidden && found == nil && !slices.Contains(neverMarked, source) {
					t.Errorf("%s: the search finds no mark, though nothing is encrypted", source)
				}
			}
		})
	}
}

func TestNoValueOfAnEncryptedEntityShows(t *testing.T) {
	teststores.All(t, func(t *testing.T, kind *teststores.Place) {
		withAndWithoutTheTag(t, func(t *testing.T, seen *evidence, encrypted bool) {
			place := kind.Another(t)
			store := place.Open(t)
			s := newScenario(t, store, seen, encrypted)
			s.run()
			if !slices.Contains([]string{"bolt", "pebble", "sqlite"}, place.Kind) {
				return
			}
			dir := filepath.Dir(strings.TrimPrefix(place.URL, place.Kind+":"))
			seen.addFiles(t, "open files", dir) // with their write-ahead logs
			ok(t, s.db.Close())
			ok(t, store.Close())
			seen.addFiles(t, "closed files", dir)
		})
	})
}

func TestNoRequestHasAValueOfAnEncryptedEntity(t *testing.T) {
	withAndWithoutTheTag(t, func(t *testing.T, seen *evidence, encrypted bool) {
		newScenario(t, recorder{Store: mock.NewStore(), seen: seen}, seen, encrypted).run()
	})
}
