package postgres

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// column is an argument of type bytea[].
type column = [][]byte

// part is what a batch does in one space, in the columns that its statements take.
type part struct {
	space string
	table *table // of the current attempt

	// A check of a key wants NULL for absent, no bytes for present, or a stamp.
	checked, wanted column
	places          []int32 // of those checks in the batch
	ranges          []int32 // the places of the checks of ranges

	keys, values column
	expires      []int64
	deleted      column
}

func (p *part) keyCount() int { return len(p.checked) + len(p.keys) + len(p.deleted) }

// commit is a batch by space.
type commit struct {
	*stores.Batch
	parts   []*part
	bySpace map[string]*part
	failed  int // the first check known to fail, or len(Checks)
}

func (e *engine) Commit(ctx context.Context, b *stores.Batch) error {
	c := &commit{Batch: b, bySpace: map[string]*part{}}
	c.split()
	var locks lockSet
	if len(b.Writes) > 0 {
		locks = e.locksFor(c.parts)
	}
	// A table can be dropped between its creation and the commit.
	for range maxAttempts {
		if err := e.createTables(ctx, c.parts); err != nil {
			return err
		}
		complete := false
		err := e.send(ctx, func(r *request) {
			complete = c.findTables(r)
			if complete {
				r.commits = len(b.Writes) > 0
				r.transact(locks, func() { c.queue(r) })
			}
		})
		switch {
		case err != nil:
			return err
		case complete && c.failed < len(b.Checks):
			return &stores.CheckError{Index: c.failed}
		case complete:
			return nil
		}
	}
	return errors.New("postgres: a table of the commit keeps being dropped")
}

func (c *commit) part(space string) *part {
	p := c.bySpace[space]
	if p == nil {
		p = &part{space: space}
		c.bySpace[space], c.parts = p, append(c.parts, p)
	}
	return p
}

func (c *commit) split() {
	for i := range c.Checks {
		check := &c.Checks[i]
		p := c.part(check.Space)
		var wanted []byte
		switch check.Kind {
		case stores.Absent:
		case stores.Present:
			wanted = []byte{}
		case stores.Unchanged:
			wanted = check.Stamp[:]
		case stores.RangeUnchanged:
			p.ranges = append(p.ranges, int32(i))
			continue
		}
		p.checked, p.wanted, p.places = append(p.checked, check.Key), append(p.wanted, wanted), append(p.places, int32(i))
	}
	for i := range c.Writes {
		w := &c.Writes[i]
		if p := c.part(w.Space); w.Delete {
			p.deleted = append(p.deleted, w.Key)
		} else {
			p.keys, p.values, p.expires = append(p.keys, w.Key), append(p.values, sqlstore.NotNull(w.Value)), append(p.expires, w.Expires)
		}
	}
}

// findTables reports whether every entry to put has a table.
func (c *commit) findTables(r *request) bool {
	for _, p := range c.parts {
		p.table = r.table(p.space)
		if p.table == nil && len(p.keys) > 0 {
			return false
		}
	}
	return true
}

func (c *commit) queue(r *request) {
	c.failed = len(c.Checks)
	r.probe()
	for _, p := range c.parts {
		if p.table != nil {
			c.queueChecks(r, p)
		} else {
			c.checkEmpty(p)
		}
	}
	for _, p := range c.parts {
		if p.table != nil && c.failed == len(c.Checks) {
			p.queueWrites(r)
		}
	}
}

func (c *commit) fail(place int32) { c.failed = min(c.failed, int(place)) }

// checkEmpty decides the checks of a space that has no table.
func (c *commit) checkEmpty(p *part) {
	for i, wanted := range p.wanted {
		if wanted != nil {
			c.fail(p.places[i])
		}
	}
	for _, place := range p.ranges {
		if c.Checks[place].Stamp != newRangeStamp().stamp() {
			c.fail(place)
		}
	}
}

// queueChecks queues queries that give a row, and refuse the writes, if a check fails.
func (c *commit) queueChecks(r *request, p *part) {
	var place int32
	dest := []any{&place, nil}
	fail := func() error { c.fail(place); return nil }
	if len(p.checked) > 0 {
		r.rows(`SELECT min(c.place), `+refuse+` FROM unnest($1::bytea[], $2::bytea[], $3::int[]) c(checked, wanted, place)
			WHERE c.wanted IS DISTINCT FROM (SELECT CASE WHEN length(c.wanted) > 0 THEN `+entryStampSQL+` ELSE '' END
				FROM `+p.table.name+` t WHERE key = c.checked AND `+liveAtCommit+`) HAVING count(*) > 0`,
			[]any{p.checked, p.wanted, p.places}, dest, fail)
	}
	for _, i := range p.ranges {
		check := &c.Checks[i]
		from, args := p.table.within(check.Key, check.End, i, check.Stamp[:])
		r.rows(`SELECT $1::int, `+refuse+from+` AND `+liveAtCommit+` HAVING `+rangeStampSQL(check.Reverse)+` <> $2::bytea`, args, dest, fail)
	}
}

func (p *part) queueWrites(r *request) {
	if len(p.deleted) > 0 {
		r.exec(`DELETE FROM `+p.table.name+` WHERE key = ANY ($1::bytea[]) AND `+allowed, p.deleted)
	}
	if len(p.keys) > 0 {
		r.exec(`INSERT INTO `+p.table.name+` AS t (key, value, expires)
			SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) WHERE `+allowed+`
			ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires`,
			p.keys, p.values, p.expires)
	}
}
