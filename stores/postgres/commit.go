package postgres

import (
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// byteaArray is an argument of the SQL type bytea[].
type byteaArray = [][]byte

// spaceBatch is the part of a batch that concerns one space. Each group of slices is a set of
// parallel arrays, which one statement turns into rows with unnest.
type spaceBatch struct {
	space string
	table *table // as the current attempt sees it, or nil if the space has none

	checkKeys    byteaArray
	checkWants   byteaArray // NULL for absent, empty for present, or else a stamp
	checkIndexes []int32    // into Batch.Checks

	rangeChecks []int32 // indexes into Batch.Checks

	putKeys    byteaArray
	putValues  byteaArray
	putExpires []int64

	deleteKeys byteaArray

	isLog bool // the batch appends to the space
}

func (p *spaceBatch) needsTable() bool { return len(p.putKeys) > 0 || p.isLog }

func (p *spaceBatch) keyCount() int { return len(p.checkKeys) + len(p.putKeys) + len(p.deleteKeys) }

// commit is a batch, grouped by space.
type commit struct {
	*stores.Batch
	parts       []*spaceBatch
	bySpace     map[string]*spaceBatch
	firstFailed int // the index of the first check known to fail, or len(Checks)
}

func newCommit(b *stores.Batch) *commit {
	c := &commit{Batch: b, bySpace: map[string]*spaceBatch{}}
	c.groupBySpace()
	return c
}

func (c *commit) partFor(space string) *spaceBatch {
	p := c.bySpace[space]
	if p == nil {
		p = &spaceBatch{space: space}
		c.bySpace[space] = p
		c.parts = append(c.parts, p)
	}
	return p
}

func (c *commit) groupBySpace() {
	for i := range c.Checks {
		check := &c.Checks[i]
		p := c.partFor(check.Space)
		var wanted []byte
		switch check.Kind {
		case stores.Absent:
			wanted = nil
		case stores.Present:
			wanted = []byte{}
		case stores.Unchanged:
			wanted = check.Stamp[:]
		case stores.RangeUnchanged:
			p.rangeChecks = append(p.rangeChecks, int32(i))
			continue
		}
		p.checkKeys = append(p.checkKeys, check.Key)
		p.checkWants = append(p.checkWants, wanted)
		p.checkIndexes = append(p.checkIndexes, int32(i))
	}
	for i := range c.Writes {
		w := &c.Writes[i]
		p := c.partFor(w.Space)
		if w.Delete {
			p.deleteKeys = append(p.deleteKeys, w.Key)
			continue
		}
		p.putKeys = append(p.putKeys, w.Key)
		p.putValues = append(p.putValues, sqlstore.NotNull(w.Value))
		p.putExpires = append(p.putExpires, w.Expires)
	}
	for i := range c.Appends {
		c.partFor(c.Appends[i].Log).isLog = true
	}
}

// queue adds all the checks to the request and then all the writes, unless a check is already known
// to fail.
func (c *commit) queue(r *request) {
	c.firstFailed = len(c.Checks)
	for _, p := range c.parts {
		if p.table != nil {
			c.queueChecks(r, p)
		} else {
			c.checkWithoutTable(p)
		}
	}
	for _, p := range c.parts {
		if p.table != nil && c.firstFailed == len(c.Checks) {
			p.queueWrites(r)
		}
	}
}

// fail records that the check at an index has failed.
func (c *commit) fail(index int32) { c.firstFailed = min(c.firstFailed, int(index)) }

// checkWithoutTable evaluates the checks of a space that has no table, and so is empty.
func (c *commit) checkWithoutTable(p *spaceBatch) {
	for i, wanted := range p.checkWants {
		if wanted != nil {
			c.fail(p.checkIndexes[i])
		}
	}
	for _, i := range p.rangeChecks {
		if c.Checks[i].Stamp != newRangeStamp().stamp() {
			c.fail(i)
		}
	}
}

// queueChecks adds the queries that evaluate a space's checks. If a check fails, its query returns
// one row with the check's index, and blocks the transaction's writes.
func (c *commit) queueChecks(r *request, p *spaceBatch) {
	var failed int32
	dest := []any{&failed, nil}
	fail := func() error {
		c.fail(failed)
		return nil
	}
	if len(p.checkKeys) > 0 {
		args := []any{p.checkKeys, p.checkWants, p.checkIndexes}
		mayFail := "true"
		if len(p.checkKeys) >= minBulkKeys && p.checksOnlyAbsence() {
			mayFail, args = p.table.anyRowSQL(p.checkKeys, args)
		}
		r.queueRows(`SELECT min(c.place), `+blockWritesSQL+` FROM unnest($1::bytea[], $2::bytea[], $3::int[]) c(checked, wanted, place)
			WHERE `+mayFail+` AND c.wanted IS DISTINCT FROM (SELECT CASE WHEN length(c.wanted) > 0 THEN `+entryStampSQL+` ELSE '' END
				FROM `+p.table.name+` t WHERE key = c.checked AND `+unexpiredAtCommitSQL+`) HAVING count(*) > 0`,
			args, dest, fail)
	}
	for _, i := range p.rangeChecks {
		check := &c.Checks[i]
		from, args := p.table.rangeClauses(check.Key, check.End, i, check.Stamp[:])
		query := `SELECT $1::int, ` + blockWritesSQL + from + ` AND ` + unexpiredAtCommitSQL +
			` HAVING ` + rangeStampSQL(check.Reverse) + ` <> $2::bytea`
		r.queueRows(query, args, dest, fail)
	}
}

func (p *spaceBatch) queueWrites(r *request) {
	if len(p.deleteKeys) > 0 {
		r.queueExec(`DELETE FROM `+p.table.name+` WHERE key = ANY ($1::bytea[]) AND `+writesAllowedSQL, p.deleteKeys)
	}
	if len(p.putKeys) >= minBulkKeys {
		p.queueBulkPuts(r)
	} else if len(p.putKeys) > 0 {
		r.queueExec(p.table.insertSQL()+orReplaceSQL, p.putKeys, p.putValues, p.putExpires)
	}
}

// insertSQL inserts the keys, values and expiries in $1 to $3. It ends in a WHERE clause. In a FROM
// clause, unnest would first copy the rows, and spill them to disk if they are large.
func (t *table) insertSQL() string {
	return `INSERT INTO ` + t.name + ` AS t (key, value, expires)
		SELECT unnest($1::bytea[]), unnest($2::bytea[]), unnest($3::bigint[]) WHERE ` + writesAllowedSQL
}

// orReplaceSQL makes an insert replace the rows that it meets.
const orReplaceSQL = ` ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires`
