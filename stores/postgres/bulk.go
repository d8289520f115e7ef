package postgres

import (
	"bytes"
	"fmt"
	"slices"
)

// The keys of a large batch are usually all new. The server can find that out in one pass over the
// index, and then needs neither a lookup for each check nor ON CONFLICT, which nearly doubles the
// cost of an insert. The commit's locks keep other commits from adding those keys meanwhile.

// minBulkKeys is the fewest keys in a space for which that saves more than its longer SQL costs.
const minBulkKeys = 128

// anyRowSQL returns a condition that holds if a key in $1 has a row, expired or not, and args with
// the condition's own appended. keys must be $1. If no row lies between the least and the greatest of
// them, as when keys ascend, it costs one lookup in all.
func (t *table) anyRowSQL(keys byteaArray, args []any) (condition string, _ []any) {
	condition = fmt.Sprintf(`(EXISTS (SELECT FROM %[1]s WHERE key BETWEEN $%[2]d::bytea AND $%[3]d::bytea)
		AND EXISTS (SELECT FROM %[1]s WHERE key = ANY ($1::bytea[])))`, t.name, len(args)+1, len(args)+2)
	return condition, append(args, slices.MinFunc(keys, bytes.Compare), slices.MaxFunc(keys, bytes.Compare))
}

// checksOnlyAbsence reports whether every check of a single key wants it absent.
func (p *spaceBatch) checksOnlyAbsence() bool {
	return !slices.ContainsFunc(p.checkWants, func(wanted []byte) bool { return wanted != nil })
}

// mayReplaceSQL returns a condition that holds if a put may meet a row, and args with the
// condition's own appended. The keys of the puts must be $1.
func (p *spaceBatch) mayReplaceSQL(args []any) (condition string, _ []any) {
	if p.checksOnlyAbsence() && slices.EqualFunc(p.checkKeys, p.putKeys, bytes.Equal) {
		// The checks have passed, which leaves only the expired rows that await the sweep.
		return `EXISTS (SELECT FROM ` + p.table.name + ` WHERE expires <> 0 AND expires <= ` + commitTimeSQL + `)`, args
	}
	return p.table.anyRowSQL(p.putKeys, args)
}

// queueBulkPuts queues one statement with two inserts, of which one runs: the plain one if that
// is sure to succeed.
func (p *spaceBatch) queueBulkPuts(r *request) {
	mayReplace, args := p.mayReplaceSQL([]any{p.putKeys, p.putValues, p.putExpires})
	insert := p.table.insertSQL()
	r.queueExec(`WITH puts AS MATERIALIZED (SELECT `+mayReplace+` AS may_replace),
		plain AS (`+insert+` AND NOT (SELECT may_replace FROM puts))
		`+insert+` AND (SELECT may_replace FROM puts)`+orReplaceSQL, args...)
}
