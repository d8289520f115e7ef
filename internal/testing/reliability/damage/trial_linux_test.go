package damage

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// trial uses a store as an application would, and judges every answer.
type trial struct {
	verdict
	ctx   context.Context
	model model
}

// try reads a store in every way, writes to it, and lists it again after reopening.
func try(ctx context.Context, url string) verdict {
	t := &trial{ctx: ctx, model: storedModel()}
	if t.session(url, afterwards) {
		t.session(url, nil)
	}
	return t.verdict
}

// session reports whether the model still says what the store should hold.
func (t *trial) session(url string, changes []change) (known bool) {
	db, err := mapper.Open(t.ctx, url)
	if t.refuses(err) {
		return false
	}
	defer func() { t.fails("Close", db.Close()) }()
	collections := make([]collection, len(entities))
	for i, e := range entities {
		collections[i], err = e.register(t.ctx, db)
		if t.refuses(err) {
			return false
		}
	}
	before := t.Outcome
	for i, c := range collections {
		r := reading{t, entities[i], c, t.model[i]}
		r.query("everything", c.Where(), func(*item) bool { return true }, whole)
		if changes != nil {
			r.gets()
			r.queries()
		}
	}
	if changes != nil || t.Outcome > before {
		problems, err := db.Verify(t.ctx)
		t.Reported = t.fails("Verify", err) || len(problems) > 0 || t.Reported
	}
	for _, c := range changes {
		err := c.commit(t.ctx, collections[c.entity])
		if !t.fails("a write", err) {
			t.model.apply(c)
		} else if errors.Is(err, mapper.ErrUnknownOutcome) {
			return false
		}
	}
	return true
}

// refuses allows for damage to the mark of the format, which makes the store
// look like another application's or a later version's.
func (t *trial) refuses(err error) bool {
	if errors.Is(err, mapper.ErrCorrupt) || errors.Is(err, mapper.ErrInvalid) || errors.Is(err, mapper.ErrUnsupported) {
		t.note(refused, "%v", err)
		return true
	}
	return t.fails("opening", err)
}

func (t *trial) fails(call string, err error) bool {
	if errors.Is(err, mapper.ErrCorrupt) {
		t.note(corrupt, "%s: %v", call, err)
	} else if err != nil {
		t.note(unexplained, "%s: %v", call, err)
	}
	return err != nil
}

// reading is the reads of one entity.
type reading struct {
	*trial
	entity
	items     collection
	revisions [][]int
}

func (r reading) gets() {
	for n, failures := 0, 0; n < r.size && failures < 3; n++ { // Pebble pauses at each
		switch found, err := r.items.Get(r.ctx, r.key(n)); {
		case errors.Is(err, mapper.ErrNotFound):
			if r.current(n) != 0 {
				r.note(hidden, "%s %d is not found", r.name, n)
			}
		case r.fails("Get", err):
			failures++
		default:
			r.judge("Get", found, found.N == n)
		}
	}
}

func (r reading) queries() {
	r.query("keys, descending", r.items.Where(mapper.Lt("Key", r.key(40))).OrderBy("-Key"), func(i *item) bool { return i.N < 40 }, inPages)
	if r.tags["City"] == "" {
		return
	}
	r.query("a city", r.items.Where(mapper.Eq("City", "Lima")), func(i *item) bool { return i.City == "Lima" }, whole)
	r.query("cities, descending", r.items.Where(mapper.Le("City", "Lima")).OrderBy("-City"), func(i *item) bool { return i.City <= "Lima" }, inPages)
	r.query("ages", r.items.Where(mapper.Ge("Age", 30)).OrderBy("Age"), func(i *item) bool { return i.Age >= 30 }, inPages)
	r.query("addresses", r.items.Where(mapper.Gt("Email", "6")).OrderBy("Email"), func(i *item) bool { return i.Email > "6" }, whole)
}

func (r reading) current(n int) int { return r.revisions[n][len(r.revisions[n])-1] }

// query counts and lists q.
func (r reading) query(name string, q mapper.Query[item], matches func(*item) bool, list func(context.Context, mapper.Query[item]) ([]*item, error)) {
	want := 0
	for n := range r.size {
		if r.current(n) != 0 && matches(r.written(n, r.current(n))) {
			want++
		}
	}
	if n, err := q.Count(r.ctx); !r.fails("Count", err) && n != want {
		r.note(hidden, "%s, %s: Count gives %d of %d", r.name, name, n, want)
	}
	found, err := list(r.ctx, q)
	seen := map[int]bool{}
	for _, i := range found {
		r.judge(name, i, matches(i) && !seen[i.N])
		seen[i.N] = true
	}
	if !r.fails(name, err) && len(found) < want {
		r.note(hidden, "%s, %s: %d of %d records", r.name, name, len(found), want)
	}
}

func whole(ctx context.Context, q mapper.Query[item]) ([]*item, error) { return q.List(ctx) }

// inPages makes scans resume from stored keys, which may be damaged ones.
func inPages(ctx context.Context, q mapper.Query[item]) (all []*item, err error) {
	for cursor := ""; ; {
		var page []*item
		page, cursor, err = q.Page(ctx, cursor, 12)
		all = append(all, page...)
		if err != nil || cursor == "" {
			return all, err
		}
	}
}

func (r reading) judge(call string, i *item, belongs bool) {
	switch {
	case i.N < 0 || i.N >= r.size || i.Revision == 0 || !slices.Contains(r.revisions[i.N], i.Revision) || *i != *r.written(i.N, i.Revision):
		r.note(wrong, "%s, %s: this was never written: %.60v", r.name, call, *i)
	case !belongs:
		r.note(wrong, "%s, %s: item %d does not match, or comes twice", r.name, call, i.N)
	case i.Revision != r.current(i.N):
		r.note(older, "%s, %s: item %d has revision %d, not %d", r.name, call, i.N, i.Revision, r.current(i.N))
	}
}
