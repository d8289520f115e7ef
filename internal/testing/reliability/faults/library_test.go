package faults

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

// Meta is in each of the library's entities.
type Meta struct {
	ID      int64 `kv:"key,auto"`
	Name    string
	Version int64 `kv:"version"`
}

func (m *Meta) meta() *Meta { return m }

func (m *Meta) describeAs(entity string, refs ...int64) (string, row) {
	r := row{id: m.ID, version: m.Version}
	for _, key := range refs {
		if key != 0 {
			r.refs += fmt.Sprint(key, ",")
		}
	}
	return entity + " " + m.Name, r
}

type author struct {
	_ struct{} `kv:"entity=authors"`
	Meta
	Books lazy.Many[book] `kv:"backref=AuthorID"`
}

type book struct {
	_ struct{} `kv:"entity=books"`
	Meta
	Year     int
	AuthorID int64            `kv:"ref=authors"`
	LabelIDs []int64          `kv:"ref=labels"`
	Labels   lazy.Many[label] `kv:"join=LabelIDs"`
}

type label struct {
	_ struct{} `kv:"entity=labels,codec=json"`
	Meta
}

type loan struct {
	_ struct{} `kv:"entity=loans"`
	Meta
	BookID int64 `kv:"ref=books"`
	Book   *book `kv:"join=BookID"`
}

func (a *author) describe() (string, row) { return a.describeAs("authors") }
func (l *label) describe() (string, row)  { return l.describeAs("labels") }
func (l *loan) describe() (string, row)   { return l.describeAs("loans", l.BookID) }
func (b *book) describe() (string, row) {
	return b.describeAs("books", append([]int64{b.AuthorID}, b.LabelIDs...)...)
}

// library has every kind of index and reference, but on a sharded store only
// plain references, and no authors.
type library struct {
	db      *mapper.DB
	authors *mapper.Collection[author, int64]
	books   *mapper.Collection[book, int64]
	labels  *mapper.Collection[label, int64]
	loans   *mapper.Collection[loan, int64]
}

func startLibrary(ctx context.Context, db *mapper.DB, sharded bool) (*library, error) {
	l := &library{db: db}
	var bookTags, loanTags []mapper.RegisterOption
	var failed [4]error
	if !sharded {
		bookTags = []mapper.RegisterOption{
			mapper.Tag("Name", "unique"), mapper.Tag("Year", "index"), mapper.Tag("AuthorID", "ondelete=cascade"), mapper.Tag("LabelIDs", "ondelete=unlink"),
		}
		loanTags = []mapper.RegisterOption{mapper.Tag("BookID", "ondelete=restrict")}
	}
	l.labels, failed[0] = mapper.Register[label, int64](ctx, db)
	l.books, failed[1] = mapper.Register[book, int64](ctx, db, bookTags...)
	l.loans, failed[2] = mapper.Register[loan, int64](ctx, db, loanTags...)
	if !sharded {
		l.authors, failed[3] = mapper.Register[author, int64](ctx, db)
	}
	return l, errors.Join(failed[:]...)
}

// The keys of what the library starts with. Only Ulysses is on loan.
const (
	austen, joyce                        = 1, 2
	classic, novel                       = 1, 2
	emma, persuasion, ulysses, dubliners = 1, 2, 3, 4
	firstLoan                            = 1
	missing                              = 9999
)

func (l *library) populate(ctx context.Context) error {
	books := []*book{
		{Meta: Meta{ID: emma, Name: "Emma"}, Year: 1815, LabelIDs: []int64{classic, novel}},
		{Meta: Meta{ID: persuasion, Name: "Persuasion"}, Year: 1817, LabelIDs: []int64{novel}},
		{Meta: Meta{ID: ulysses, Name: "Ulysses"}, Year: 1922, LabelIDs: []int64{classic}},
		{Meta: Meta{ID: dubliners, Name: "Dubliners"}, Year: 1914},
	}
	var err error
	if l.authors != nil {
		books[0].AuthorID = austen
		books[1].AuthorID = austen
		books[2].AuthorID = joyce
		books[3].AuthorID = joyce
		err = l.authors.Insert(ctx, &author{Meta: Meta{ID: austen, Name: "Austen"}}, &author{Meta: Meta{ID: joyce, Name: "Joyce"}})
	}
	return errors.Join(err,
		l.labels.Insert(ctx, &label{Meta: Meta{ID: classic, Name: "classic"}}, &label{Meta: Meta{ID: novel, Name: "novel"}}),
		l.books.Insert(ctx, books...),
		l.loans.Insert(ctx, &loan{Meta: Meta{ID: firstLoan, Name: "first"}, BookID: ulysses}))
}

// series returns new books, in the order of their names.
func series(n int) []*book {
	books := make([]*book, n)
	for i := range books {
		books[i] = &book{Meta: Meta{Name: fmt.Sprintf("Volume %03d", i)}, Year: 2000 + i}
	}
	return books
}

// withSeries adds enough books for some job to take several batches.
func withSeries(n int) func(context.Context, *library) error {
	return func(ctx context.Context, l *library) error {
		_, err := l.books.Import(ctx, each(series(n)))
		return err
	}
}

func each[T any](items []*T) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func (l *library) read(ctx context.Context) (state, error) {
	s := state{}
	var authors map[int64]string
	var failed [4]error
	if l.authors != nil {
		authors, failed[0] = readAll(ctx, s, l.authors, func(*author) string { return "" })
	}
	labels, err := readAll(ctx, s, l.labels, func(*label) string { return "" })
	failed[1] = err
	books, err := readAll(ctx, s, l.books, func(b *book) string {
		text := fmt.Sprint(b.Year, " by ", authors[b.AuthorID])
		for _, key := range b.LabelIDs {
			text += ", " + labels[key]
		}
		return text
	})
	failed[2] = err
	_, failed[3] = readAll(ctx, s, l.loans, func(l *loan) string { return books[l.BookID] })
	return s, errors.Join(failed[:]...)
}

type member[T any] interface {
	*T
	entity
	meta() *Meta
}

// readAll adds an entity's records to s, and returns their names by key. It gets
// the first few by key, which goes through the cache, and scans for the rest.
func readAll[T any, P member[T]](ctx context.Context, s state, c *mapper.Collection[T, int64], text func(*T) string) (map[int64]string, error) {
	first, err := c.GetMany(ctx, []int64{1, 2, 3, 4})
	if err != nil {
		return nil, err
	}
	rest, err := c.Where(mapper.Gt("ID", 4)).List(ctx)
	names := map[int64]string{}
	for _, record := range append(first, rest...) {
		if record == nil {
			continue
		}
		name, r := P(record).describe()
		if _, twice := s[name]; twice {
			return nil, fmt.Errorf("%s is stored twice", name)
		}
		r.text = fmt.Sprint("version ", r.version, ": ", text(record))
		s[name], names[r.id] = r, P(record).meta().Name
	}
	return names, err
}

// titles describes books, with the labels that are loaded.
func titles(books ...*book) (texts partial) {
	for _, b := range books {
		if b == nil {
			texts = append(texts, "nil")
			continue
		}
		words := []string{b.Name, fmt.Sprint(b.Year)}
		for _, l := range b.Labels.Peek() {
			words = append(words, l.Name)
		}
		texts = append(texts, strings.Join(words, "/"))
	}
	return texts
}
