package mappersuite_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/civil"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

// This file is the model's side of model_test.go: random rows and queries, and
// what a query means on a plain slice. It shares no code with the planner.

type qPair struct {
	A string
	B int16
}

type qPlace struct {
	City string
	Zip  *uint8
}

type qLine struct{ SKU string }

type qRow struct {
	ID    int64
	Pair  qPair
	Rev   int // differs for each write, so it stands for the whole row
	N     int8
	U     uint64
	F     float64
	S     string
	Raw   []byte
	On    bool
	At    time.Time
	P     *int32
	PF    *float32
	Code  *string
	Home  qPlace
	Work  *qPair
	Tags  []string
	Nums  []*int
	Lines []qLine
	Seats []int
	Price decimal.Decimal
	Share *big.Rat
	Stock sql.NullInt16
	Host  netip.Addr
	Day   civil.Date
	Nick  string `kv:"fold"`
	Body  string
	Until time.Time `kv:"expires"`
}

var (
	qScalars = []string{
		"ID", "Pair", "Pair.A", "Pair.B", "N", "U", "F", "S", "Raw", "On", "At", "P", "PF", "Code",
		"Home.City", "Home.Zip", "Work", "Work.A", "Work.B", "Nick", "Body", "Price", "Share", "Stock", "Host", "Day",
	}
	qLists   = []string{"Tags", "Nums", "Lines.SKU", "Seats"}
	qUniques = []string{"Code", "Seats", "U+P+S+N"}
	qStrings = []string{"", "a", "a\x00", "a\x00\x00", "a\x00\xff", "a\x00b", "a\x01", "a\xff", "a\xff\xff", "ab", "b", "\x00", "\xff", "é"}
	qFloats  = []float64{math.NaN(), math.Inf(-1), -1.5, math.Copysign(0, -1), 0, 0.25, 1, 1 << 40, math.Inf(1)}
)

type qDice struct{ *rand.Rand }

func qPick[T any](d qDice, from ...T) T { return from[d.IntN(len(from))] }

func (d qDice) oneIn(n int) bool { return d.IntN(n) == 0 }

func qMaybe[T any](d qDice, v T) *T {
	if d.oneIn(4) {
		return nil
	}
	return &v
}

func qSome[T any](d qDice, most int, one func() T) (list []T) {
	for range d.IntN(most + 1) {
		list = append(list, one())
	}
	return list
}

func (d qDice) text() string { return qPick(d, qStrings...) }

// row draws its key from about keys values.
func (d qDice) row(keys int) *qRow {
	r := &qRow{
		ID:    int64(d.IntN(keys)+1) * qPick[int64](d, 1, 1, -1),
		Pair:  qPair{d.text(), int16(d.IntN(keys/8+1)+1) * qPick[int16](d, 1, -1)},
		N:     qPick[int8](d, -128, -10, -2, 0, 0, 0, 9, 10, 127),
		U:     qPick[uint64](d, 0, 1, 255, 256, 1<<63, math.MaxUint64),
		F:     qPick(d, qFloats...),
		S:     d.text(),
		Raw:   qPick(d, nil, []byte(d.text()), []byte(d.text())),
		On:    d.oneIn(2),
		At:    time.Unix(qPick[int64](d, -1e7, -1, 0, 4e7), d.Int64N(2)).In(qPick(d, time.UTC, time.FixedZone("", 19800))),
		P:     qMaybe(d, d.Int32N(5)-2),
		PF:    qMaybe(d, float32(qPick(d, qFloats...))),
		Code:  qMaybe(d, fmt.Sprint(d.text(), d.IntN(keys))),
		Home:  qPlace{qPick(d, "Brno", "Oslo", "Prague"), qMaybe(d, uint8(d.IntN(3)))},
		Work:  qMaybe(d, qPair{qPick(d, "", "a", "a\x00"), int16(d.IntN(3) - 1)}),
		Tags:  qSome(d, 3, d.text),
		Nums:  qSome(d, 2, func() *int { return qMaybe(d, d.IntN(4)) }),
		Lines: qSome(d, 2, func() qLine { return qLine{qPick(d, "x", "y", "z")} }),
		Price: decimal.New(qPick[int64](d, -100, -9, 0, 1, 9, 10, 90, 100), d.Int32N(4)-2),
		Share: qMaybe(d, *big.NewRat(d.Int64N(9)-3, d.Int64N(6)+1)),
		Host:  d.addr(),
		Day:   qPick(d, civil.Date{}, d.date(), d.date()),
		Nick:  qPick(d, "", "ada", "Ada", "ADAM", "Émile", "éMILE", "zoe"),
		Body:  strings.Join(qSome(d, 4, func() string { return qPick(d, "red", "Red", "reed", "FOX", "fog") }), " "),
		Seats: qSome(d, 2, func() int { return d.IntN(20 * keys) }),
	}
	if !d.oneIn(4) {
		r.Stock = sql.NullInt16{Int16: int16(d.IntN(3) - 1), Valid: true}
	}
	if d.oneIn(4) {
		r.Until = time.Now().Add(time.Duration(1000+d.IntN(3)) * time.Hour)
	}
	return r
}

// qValues returns the values on a path: one, unless it leads through a list.
func qValues(v reflect.Value, path string) (values []any) {
	switch {
	case v.Kind() == reflect.Pointer && v.IsNil(), v.Type() == reflect.TypeFor[[]byte]() && v.IsNil():
		return []any{nil}
	case v.Type() == reflect.TypeFor[sql.NullInt16]():
		held, _ := v.Interface().(sql.NullInt16).Value()
		return []any{held}
	case v.Kind() == reflect.Pointer:
		return qValues(v.Elem(), path)
	case v.Kind() == reflect.Slice && v.Type() != reflect.TypeFor[[]byte]():
		for i := range v.Len() {
			values = append(values, qValues(v.Index(i), path)...)
		}
		return values
	case path == "":
		return []any{v.Interface()}
	}
	name, rest, _ := strings.Cut(path, ".")
	return qValues(v.FieldByName(name), rest)
}

// qFacts is a row as the model keeps it.
type qFacts struct {
	*qRow
	values map[string][]any
}

func qFactsOf(r *qRow) qFacts {
	f := qFacts{r, map[string][]any{}}
	for _, field := range slices.Concat(qScalars, qLists) {
		f.values[field] = qValues(reflect.ValueOf(r), field)
	}
	f.values["Nick"] = []any{strings.ToLower(r.Nick)}
	return f
}

func (f qFacts) one(field string) any { return f.values[field][0] }

func qRank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// qCompare puts nil first, and then NaN.
func qCompare(a, b any) int {
	if a == nil || b == nil {
		return qRank(a != nil) - qRank(b != nil)
	}
	switch x, y := reflect.ValueOf(a), reflect.ValueOf(b); {
	case x.CanInt():
		return cmp.Compare(x.Int(), y.Int())
	case x.CanUint():
		return cmp.Compare(x.Uint(), y.Uint())
	case x.CanFloat():
		return cmp.Compare(x.Float(), y.Float())
	}
	switch a := a.(type) {
	case bool:
		return qRank(a) - qRank(b.(bool))
	case time.Time:
		return a.Compare(b.(time.Time))
	case decimal.Decimal:
		return a.Cmp(b.(decimal.Decimal))
	case big.Rat:
		return a.Cmp(new(b.(big.Rat)))
	case netip.Addr:
		return a.Compare(b.(netip.Addr))
	case civil.Date:
		return a.Compare(b.(civil.Date))
	case qPair:
		return cmp.Or(cmp.Compare(a.A, b.(qPair).A), cmp.Compare(a.B, b.(qPair).B))
	}
	return cmp.Compare(qText(a), qText(b))
}

func qText(v any) string {
	if b, isBytes := v.([]byte); isBytes {
		return string(b)
	}
	return v.(string)
}

func qUnordered(v any) bool {
	x := reflect.ValueOf(v)
	return v == nil || x.CanFloat() && math.IsNaN(x.Float())
}

// qClash reports whether two rows break a unique index together.
func qClash(a, b qFacts, index string) bool {
	for field := range strings.SplitSeq(index, "+") {
		if !slices.ContainsFunc(a.values[field], func(v any) bool { return v != nil && slices.Contains(b.values[field], v) }) {
			return false
		}
	}
	return true
}

// qCond is a condition, with its meaning.
type qCond struct {
	mapper.Cond
	text  string
	holds func(qFacts) bool
}

// qAsker draws queries, mostly on the fields of one index, with values that
// rows have.
type qAsker struct {
	qDice
	sample func() qFacts
	fields []string
}

func (a qAsker) field() string {
	if a.oneIn(5) {
		return qPick(a.qDice, slices.Concat(qScalars, qLists)...)
	}
	return qPick(a.qDice, a.fields...)
}

func (a qAsker) value(field string) any {
	for {
		if values := a.sample().values[field]; len(values) > 0 {
			return qPick(a.qDice, values...)
		}
	}
}

// match draws a Match on Body.
func (a qAsker) match() qCond {
	words := qSome(a.qDice, 3, func() string { return qPick(a.qDice, "red", "reed", "fox", "fog", "re*", "fo*") })
	text := strings.Join(words, ", ")
	return qCond{mapper.Match("Body", text), "Body match " + text, func(f qFacts) bool {
		body := " " + strings.ToLower(f.Body) + " "
		lacks := func(word string) bool { return !strings.Contains(body, strings.TrimSuffix(" "+word+" ", "* ")) }
		return len(words) > 0 && !slices.ContainsFunc(words, lacks)
	}}
}

// equal draws a condition that holds a field to single values.
func (a qAsker) equal(field string) qCond {
	if field == "Body" && !a.oneIn(5) {
		return a.match()
	}
	values := []any{a.value(field)}
	if a.oneIn(3) {
		values = qSome(a.qDice, qPick(a.qDice, 2, 3, 5, 80), func() any { return a.value(field) })
	}
	c := qCond{mapper.In(field, values), fmt.Sprintf("%s in %#v", field, values), func(f qFacts) bool {
		return slices.ContainsFunc(f.values[field], func(have any) bool {
			return slices.ContainsFunc(values, func(v any) bool { return qCompare(have, v) == 0 })
		})
	}}
	if slices.Contains(qLists, field) {
		arms := make([]mapper.Cond, len(values))
		for i, v := range values {
			arms[i] = mapper.Contains(field, v)
		}
		c.Cond = mapper.Or(arms...)
	} else if len(values) == 1 {
		c.Cond = mapper.Eq(field, values[0])
	}
	return c
}

func (a qAsker) leaf(field string) qCond {
	v := a.value(field)
	build := func(name string, op func(string, any) mapper.Cond, holds func(have any) bool) qCond {
		return qCond{op(field, v), fmt.Sprintf("%s %s %#v", field, name, v), func(f qFacts) bool { return holds(f.one(field)) }}
	}
	ranged := func(name string, op func(string, any) mapper.Cond, signs ...int) qCond {
		return build(name, op, func(have any) bool {
			return !qUnordered(have) && !qUnordered(v) && slices.Contains(signs, qCompare(have, v))
		})
	}
	kind := reflect.ValueOf(v).Kind()
	switch n := a.IntN(9); {
	case n < 2 || slices.Contains(qLists, field):
	case n == 2:
		return build("!=", mapper.Ne, func(have any) bool { return qCompare(have, v) != 0 })
	case v == nil:
	case n == 3:
		return ranged("<", mapper.Lt, -1)
	case n == 4:
		return ranged("<=", mapper.Le, -1, 0)
	case n == 5:
		return ranged(">", mapper.Gt, 1)
	case n == 6:
		return ranged(">=", mapper.Ge, 0, 1)
	case kind == reflect.String || kind == reflect.Slice:
		return build("prefix", mapper.Prefix, func(have any) bool { return have != nil && strings.HasPrefix(qText(have), qText(v)) })
	}
	return a.equal(field)
}

func (a qAsker) cond(depth int) qCond {
	switch n := a.IntN(8); {
	case depth == 0 || n < 4:
		return a.leaf(a.field())
	case n == 4:
		c := a.cond(depth - 1)
		return qCond{mapper.Not(c.Cond), "not(" + c.text + ")", func(f qFacts) bool { return !c.holds(f) }}
	default:
		inner := make([]qCond, qPick(a.qDice, 0, 1, 2, 2, 2, 2, 2, 3, 3, 3))
		for i := range inner {
			inner[i] = a.cond(depth - 1)
		}
		return qCombine(n > 5, inner)
	}
}

func qCombine(or bool, inner []qCond) qCond {
	conds := make([]mapper.Cond, len(inner))
	texts := make([]string, len(inner))
	for i, c := range inner {
		conds[i] = c.Cond
		texts[i] = c.text
	}
	c := qCond{mapper.And(conds...), "and(" + strings.Join(texts, ", ") + ")", func(f qFacts) bool {
		return slices.ContainsFunc(inner, func(c qCond) bool { return c.holds(f) == or }) == or
	}}
	if or {
		c.Cond = mapper.Or(conds...)
		c.text = "or" + c.text[3:]
	}
	return c
}

// qQuery is a query, with its meaning. A limit of -1 and a sieve of 0 are none.
type qQuery struct {
	where                qCond
	order                []string
	offset, limit, sieve int
}

func (a qAsker) query() qQuery {
	var conds []qCond
	q := qQuery{limit: -1}
	rest := a.fields
	for ; len(rest) > 0 && a.oneIn(2); rest = rest[1:] {
		conds = append(conds, a.equal(rest[0]))
	}
	if len(rest) > 0 && a.oneIn(2) {
		conds = append(conds, a.leaf(rest[0]))
	}
	if a.oneIn(2) {
		conds = append(conds, a.cond(3))
	}
	q.where = qCombine(false, conds)
	sign := qPick(a.qDice, "", "-")
	for _, field := range qPick(a.qDice, nil, nil, rest, rest, a.fields, qSome(a.qDice, 3, a.field), append(slices.Clip(rest), a.field())) {
		if a.oneIn(6) {
			sign = qPick(a.qDice, "", "-")
		}
		if !slices.Contains(qLists, field) {
			q.order = append(q.order, sign+field)
		}
	}
	if a.oneIn(3) {
		q.limit = qPick(a.qDice, 0, 1, 2, 7, 33, 256, 300, math.MaxInt)
	}
	if a.oneIn(4) {
		q.offset = qPick(a.qDice, 1, 2, 5, 40, 256, 270, math.MaxInt)
	}
	if a.oneIn(5) {
		q.sieve = qPick(a.qDice, 2, 3, 40)
	}
	return q
}

func (q qQuery) String() string {
	return fmt.Sprintf("%s order %v offset %d limit %d sieve %d", q.where.text, q.order, q.offset, q.limit, q.sieve)
}

func (q qQuery) keeps(r *qRow) bool { return q.sieve == 0 || r.Rev%q.sieve == 0 }

func (q qQuery) on(all mapper.Query[qRow]) mapper.Query[qRow] {
	built := all.Where(q.where.Cond).OrderBy(q.order...).Offset(q.offset)
	if q.limit >= 0 {
		built = built.Limit(q.limit)
	}
	if q.sieve > 0 {
		built = built.Filter(q.keeps)
	}
	return built
}

// answer returns the revisions of the results.
func (q qQuery) answer(rows []qFacts, key string) []int {
	rows = slices.DeleteFunc(slices.Clone(rows), func(f qFacts) bool { return !q.where.holds(f) || !q.keeps(f.qRow) })
	slices.SortFunc(rows, func(a, b qFacts) int {
		sign := 1
		for _, field := range q.order {
			field, descends := strings.CutPrefix(field, "-")
			sign = 1 - 2*qRank(descends)
			if order := qCompare(a.one(field), b.one(field)); order != 0 {
				return sign * order
			}
		}
		return sign * qCompare(a.one(key), b.one(key))
	})
	var revs []int
	for _, f := range rows[min(q.offset, len(rows)):] {
		if len(revs) != q.limit {
			revs = append(revs, f.Rev)
		}
	}
	return revs
}
