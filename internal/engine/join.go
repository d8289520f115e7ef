package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/relations"
	"github.com/kvmap/kvmap/stores"
)

// job is one relation to load, for the owners that the notes are of.
type job struct {
	link    *link
	notes   [][]byte
	deliver func(owner int, found []mem.Pointer)
	next    Joins

	fit   *fit
	found []mem.Pointer
	// For a backref: each owner's query and candidates, and how results sort.
	plans      []*query.Plan
	candidates [][][]byte
	ranks      map[mem.Pointer][]byte
}

// attach loads the relations in with for records that were just read, and
// prepares their other lazy fields. Some records may be nil.
func (b *Binding) attach(ctx context.Context, r txn.Reader, records []mem.Pointer, with Joins) error {
	jobs, err := b.jobs(nil, records, with)
	if err != nil || len(jobs) == 0 {
		return err
	}
	return b.db.resolve(ctx, r, jobs)
}

// jobs appends a job for each relation in with, and postpones the lazy others.
func (b *Binding) jobs(jobs []*job, records []mem.Pointer, with Joins) ([]*job, error) {
	for _, l := range b.links {
		var err error
		if j := with.find(l); j != nil {
			jobs, err = j.appendJob(jobs, l.owners(records))
		} else if l.Lazy {
			err = l.postpone(l.owners(records))
		}
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

func (j *join) appendJob(jobs []*job, owners []mem.Pointer) ([]*job, error) {
	g, err := j.link.group(owners)
	if err != nil || len(owners) == 0 {
		return jobs, err
	}
	return append(jobs, &job{link: j.link, notes: j.link.Members(g.Notes), next: j.next, deliver: func(i int, found []mem.Pointer) {
		j.link.Fill(owners[i], found, deferred.Handle{Group: g, Index: int32(i), State: deferred.Loaded})
	}}), nil
}

// resolve loads jobs and those that follow from them, a level at a time.
func (db *DB) resolve(ctx context.Context, r txn.Reader, jobs []*job) (err error) {
	for len(jobs) > 0 {
		if err := (&level{db: db, reader: r, jobs: jobs}).load(ctx); err != nil {
			return errs.InRecord(jobs[0].link.target.name, nil, err)
		}
		var next []*job
		for _, j := range jobs {
			if next, err = j.link.target.jobs(next, j.found, j.next); err != nil {
				return err
			}
		}
		jobs = next
	}
	return nil
}

// level is jobs that share one bulk get, and one scan for their backrefs.
type level struct {
	db     *DB
	reader txn.Reader
	jobs   []*job
	bytes  mem.Slab
}

// wanted is one place that a record is to fill.
type wanted struct {
	job   *job
	owner int
	key   []byte
}

// entity stands for any entity's struct, in package relations.
type entity struct{}

func (l *level) load(ctx context.Context) (err error) {
	joins := make([]relations.Join[wanted, entity], len(l.jobs))
	for i, j := range l.jobs {
		if j.fit, err = j.link.target.current(); err != nil {
			return err
		}
		joins[i] = relations.Join[wanted, entity]{
			Parents: len(j.notes),
			Keys:    func(dst []wanted, owner int) ([]wanted, error) { return l.wants(dst, j, owner) },
			Set:     func(owner int, found []*entity) { j.settle(owner, mem.Untyped(found)) },
		}
	}
	if err := l.findBackrefs(ctx); err != nil {
		return err
	}
	err = relations.Load(ctx, l.get, joins...)
	for _, j := range l.jobs {
		err = j.link.target.vouchFor(ctx, j.fit, err)
	}
	return err
}

// key returns the key in a note or in an element of one, or nil if it has none.
func (l *level) key(of *link, value []byte) (key []byte, err error) {
	l.bytes.Reserve(64)
	start := len(l.bytes)
	l.bytes, err = appendKey(l.bytes, of.keyType, of.zero, value)
	if len(l.bytes) == start {
		return nil, err
	}
	return slices.Clip(l.bytes[start:]), nil
}

func (l *level) wants(dst []wanted, j *job, owner int) (_ []wanted, err error) {
	want := func(value []byte) error {
		key, err := l.key(j.link, value)
		if key != nil {
			dst = append(dst, wanted{j, owner, key})
		}
		return err
	}
	switch {
	case j.link.back != nil:
		for _, key := range j.candidates[owner] {
			dst = append(dst, wanted{j, owner, key})
		}
	case j.link.Many:
		err = doc.Elements(j.notes[owner], want)
	default:
		err = want(j.notes[owner])
	}
	return dst, err
}

// findBackrefs finds the candidates of every backref of every owner.
func (l *level) findBackrefs(ctx context.Context) error {
	var plans []*query.Plan
	for _, j := range l.jobs {
		if j.link.back == nil {
			continue
		}
		if err := l.planBackref(j); err != nil {
			return err
		}
		plans = append(plans, j.plans...)
	}
	candidates, err := query.Candidates(ctx, l.reader, plans)
	for i := 0; err == nil && i < len(l.jobs); i++ {
		j := l.jobs[i]
		j.candidates = candidates[:len(j.plans)]
		candidates = candidates[len(j.plans):]
	}
	return err
}

func (l *level) planBackref(j *job) error {
	spec := query.Spec{Order: j.link.Order(), Limit: j.link.Tag.Limit, Limited: j.link.Tag.Limit > 0}
	j.plans = make([]*query.Plan, len(j.notes))
	j.ranks = map[mem.Pointer][]byte{}
	for i, note := range j.notes {
		var keys query.Tuples
		key, err := l.key(j.link, note)
		if key != nil {
			keys = query.Tuples{key}
		}
		spec.Conds = []query.Cond{{Op: query.In, Field: j.link.Tag.Backref, Value: keys}}
		if err == nil {
			j.plans[i], err = j.fit.queries.Plan(spec)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// get decodes a record for each place that wants it, so that none is shared.
func (l *level) get(ctx context.Context, wants []wanted) ([]*entity, error) {
	g := getters.Get().(*getter)
	defer g.release()
	for _, w := range wants {
		// A stale record could fail the test that its index entry has passed.
		g.keys = append(g.keys, stores.Key{Space: w.job.fit.Name, Bytes: w.key, Fresh: w.job.plans != nil && !l.db.caps.Owned})
	}
	r := l.reader
	if i := slices.IndexFunc(l.jobs, func(j *job) bool { return j.fit.callsOut }); i >= 0 {
		r = l.jobs[i].fit.through(r)
	}
	g.out = make([]mem.Pointer, len(wants))
	g.Expect(len(wants))
	err := r.Get(ctx, g.keys, func(i int, e stores.Entry) (err error) {
		w := &wants[i]
		g.fit = w.job.fit
		if w.job.plans == nil {
			return g.visit(i, e)
		}
		g.out[i], err = w.job.child(&g.opener, w.owner, e)
		return err
	})
	clear(g.keys)
	return mem.Typed[entity](g.out), err
}

// child returns a candidate of a backref, or nil if it points elsewhere by now.
func (j *job) child(o *opener, owner int, e stores.Entry) (mem.Pointer, error) {
	document, err := o.openDoc(e)
	if err != nil {
		return nil, err
	}
	rank, matches, err := j.plans[owner].Rank(e.Key, document)
	if !matches {
		return nil, j.fit.fail(e.Key, err)
	}
	p, err := o.Make()
	j.ranks[p] = rank
	return p, err
}

func (j *job) settle(owner int, found []mem.Pointer) {
	if j.link.back != nil {
		slices.SortFunc(found, func(a, b mem.Pointer) int { return bytes.Compare(j.ranks[a], j.ranks[b]) })
		found = slices.CompactFunc(found, func(a, b mem.Pointer) bool { return bytes.Equal(j.ranks[a], j.ranks[b]) })
		if limit := j.link.Tag.Limit; limit > 0 && len(found) > limit {
			found = slices.Clone(found[:limit])
		}
	}
	j.deliver(owner, found)
	if len(j.link.target.links) > 0 {
		j.found = append(j.found, found...)
	}
}
