package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// link is a relation between two bindings. It is the loader of its lazy fields.
//
// What an owner is related to is captured in a note: in msgpack, the value of
// its ref field or, for a backref, its key.
type link struct {
	*schema.Relation
	source, target *Binding
	// noted is the field that a note is taken from, whose keys are of keyType.
	noted   *schema.Field
	keyType *shape.Type
	zero    zeroKey
	// back is the target's ref field, for a backref.
	back *schema.Field
	// refZero is the zero key of the ref field, on whichever side that is.
	refZero zeroKey
}

func newLink(source *Binding, r *schema.Relation, target *Binding) (l *link, err error) {
	l = &link{Relation: r, source: source, target: target, noted: r.Ref}
	l.back, err = source.model.Link(r, target.model)
	if l.back != nil {
		l.noted = source.model.Key
	}
	if err != nil {
		return nil, err
	}
	l.keyType = l.noted.Type.Element()
	l.zero = doc.ZeroTuple(l.keyType)
	l.refZero = l.zero
	if l.back != nil {
		l.refZero = doc.ZeroTuple(l.back.Type.Element())
	}
	return l, nil
}

func (l *link) fail(err error) error {
	return errs.InRecord(l.source.name, nil, errs.InField(l.Name, err))
}

// owners returns the owners within records, some of which may be nil. That may
// be the same slice.
func (l *link) owners(records []mem.Pointer) []mem.Pointer {
	if l.Direct() && !slices.Contains(records, nil) {
		return records
	}
	owners := make([]mem.Pointer, 0, len(records))
	for _, p := range records {
		if p != nil {
			owners = l.Owners(owners, p)
		}
	}
	return owners
}

// group takes a note of each owner, and returns their group.
func (l *link) group(owners []mem.Pointer) (g *deferred.Group, err error) {
	g = deferred.NewGroup(l, len(owners))
	for _, owner := range owners {
		if g.Notes, err = l.noted.Append(g.Notes, owner); err != nil {
			return nil, l.fail(err)
		}
	}
	return g, nil
}

// postpone makes the owners' fields load together, on first use.
func (l *link) postpone(owners []mem.Pointer) error {
	if len(owners) == 0 {
		return nil
	}
	g, err := l.group(owners)
	for i := 0; err == nil && i < len(owners); i++ {
		l.Fill(owners[i], nil, deferred.Handle{Group: g, Index: int32(i), State: deferred.Pending})
	}
	return err
}

// View returns what a load made with ctx would see. Outside a transaction, which
// checks its reads, other processes and expiry change the target unseen.
func (l *link) View(ctx context.Context) (deferred.View, error) {
	db := l.source.db
	switch s, err := db.scope(ctx); {
	case err != nil:
		return deferred.View{}, err
	case s != nil:
		return deferred.View{Run: s.work.tx, Changes: uint64(s.work.tx.Changes())}, nil
	}
	drifts := !db.caps.Owned || l.target.table.layout.Load().Expires != ""
	return deferred.View{Changes: db.watched.changes(l.target.name), Drifts: drifts}, nil
}

// Members splits notes into those of each owner.
func (l *link) Members(notes []byte) (members [][]byte) {
	members = make([][]byte, 0, len(notes)/8+1)
	for len(notes) > 0 {
		var note []byte
		note, notes, _ = doc.Split(notes) // a plan wrote them
		members = append(members, note)
	}
	return members
}

// Load returns the value of the lazy field for each note.
func (l *link) Load(ctx context.Context, notes [][]byte) ([]any, error) {
	r, err := l.source.db.reader(ctx)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(notes))
	first := &job{link: l, notes: notes, deliver: func(i int, found []mem.Pointer) { values[i] = l.Box(found) }}
	if err := l.source.db.resolve(ctx, r, []*job{first}); err != nil {
		return nil, err
	}
	return values, nil
}

// Joins is a tree of relations, as given to With or Saving.
type Joins []*join

type join struct {
	link *link
	next Joins
}

func (js Joins) find(l *link) *join {
	if i := slices.IndexFunc(js, func(j *join) bool { return j.link == l }); i >= 0 {
		return js[i]
	}
	return nil
}

// maxJoinDepth bounds the relations in one path.
const maxJoinDepth = 100

// Joins returns js with more paths of relations. It does not change js.
func (b *Binding) Joins(js Joins, paths []string) (_ Joins, err error) {
	for _, path := range paths {
		if js, err = b.withPath(js, path, 1); err != nil {
			return nil, &errs.Error{Entity: b.name, Field: path, Err: err}
		}
	}
	return js, nil
}

func (b *Binding) withPath(js Joins, path string, depth int) (_ Joins, err error) {
	i := slices.IndexFunc(b.links, func(l *link) bool { return strings.HasPrefix(path+".", l.Name+".") })
	if i < 0 {
		known := make([]string, len(b.links))
		for i, l := range b.links {
			known[i] = l.Name
		}
		name, _, _ := strings.Cut(path, ".")
		return nil, errs.New(errs.ErrInvalid, "%s has no join or backref field named %q%s", b.model.Go, name, shape.Suggest(name, known))
	}
	if depth > maxJoinDepth {
		return nil, errs.New(errs.ErrTooLarge, "a path has at most %d relations", maxJoinDepth)
	}
	added := &join{link: b.links[i]}
	if was := js.find(added.link); was != nil {
		added.next = was.next
	}
	if rest, ok := strings.CutPrefix(path, added.link.Name+"."); ok {
		added.next, err = added.link.target.withPath(added.next, rest, depth+1)
	}
	return append(slices.DeleteFunc(slices.Clone(js), func(j *join) bool { return j.link == added.link }), added), err
}
