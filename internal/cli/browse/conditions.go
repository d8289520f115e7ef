package browse

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
)

// conditionPattern matches a field, an operator and a value.
var conditionPattern = regexp.MustCompile(`(?s)^\s*([^\s=!<>^]+)\s*(!=|<=|>=|\^=|==?|<|>|\sin\s|\smatch\s)\s*(.*)$`)

// comparisons has the operators that go by order. The others test equality.
var comparisons = map[string]query.Op{"<": query.Lt, "<=": query.Le, ">": query.Gt, ">=": query.Ge, "^=": query.Prefix}

// Conditions reads conditions such as Age>=18, Team.Name=red and "has no badges".
func Conditions(in *jsondoc.Input, e *untyped.Entity, words []string) ([]query.Cond, error) {
	conds, err := readConditions(in, e.Related(), words)
	return conds, errs.InRecord(e.Name, nil, err)
}

func readConditions(in *jsondoc.Input, e *related.Entity, words []string) ([]query.Cond, error) {
	conds := make([]query.Cond, len(words))
	for i, word := range words {
		cond, err := readCondition(in, e, word)
		if err != nil {
			return nil, err
		}
		conds[i] = cond
	}
	return conds, nil
}

func readCondition(in *jsondoc.Input, e *related.Entity, word string) (query.Cond, error) {
	if parts := hasPattern.FindStringSubmatch(word); parts != nil {
		return readHas(in, e, parts)
	}
	parts := conditionPattern.FindStringSubmatch(word)
	if parts == nil {
		return query.Cond{}, errs.New(errs.ErrInvalid,
			"%q is no condition: write a field, one of = != < <= > >= ^= in match, and a value, or has [no] JOIN [where CONDITION], all in quotes for the shell", word)
	}
	field := parts[1]
	op := strings.TrimSpace(parts[2])
	text := parts[3]
	if err := refuseForeignSyntax(word, op, text); err != nil {
		return query.Cond{}, err
	}
	path, err := e.Resolve(field)
	if err != nil {
		return query.Cond{}, err
	}
	cond, err := compare(in, path.Field.Type.Element(), op, text)
	if err != nil {
		return query.Cond{}, errs.InField(field, err)
	}
	cond.Field = field
	if op == "!=" {
		return not(cond), nil
	}
	return cond, nil
}

// Equal writes the condition that a field has a value of type t, as Conditions reads it.
func Equal(field string, t *shape.Type, value []byte) (string, error) {
	text, err := jsondoc.Append(nil, t, value)
	if err != nil {
		return "", err
	}
	// A string that is not UTF-8 is an object in JSON, and a far time a list. After = they would be taken for text.
	if t.Target().Kind != shape.Struct && (text[0] == '{' || text[0] == '[') {
		return field + " in [" + string(text) + "]", nil
	}
	return field + "=" + string(text), nil
}

func not(cond query.Cond) query.Cond { return query.Cond{Op: query.Not, Value: []query.Cond{cond}} }

var (
	foreignOperator = regexp.MustCompile(`^[^=!<>^]*(<>|=[<>~]|[!=]==|<<|>>)`)
	conjunction     = regexp.MustCompile(`(?i)\s(and|or|&&|\|\|)\s+([\w.]+(\s*(!=|\^=|[=<>])|\s(in|match)\s)|has\s)`)
	singleQuoted    = regexp.MustCompile(`(?s)^'.*'$`)
)

// refuseForeignSyntax refuses the syntax of other languages, which would pass for part of
// a string and quietly match the wrong records.
func refuseForeignSyntax(word, op, text string) error {
	var advice string
	switch {
	case foreignOperator.MatchString(word) && op != "in" && op != "match":
		advice = "the operators are = != < <= > >= ^= in match"
	case json.Valid([]byte(text)):
		return nil
	case conjunction.MatchString(text):
		advice = "give each condition as an argument of its own, and all must hold"
	case singleQuoted.MatchString(text), op == "in" && strings.HasPrefix(text, "("):
		advice = "write values without single quotes or parentheses"
	default:
		return nil
	}
	return errs.New(errs.ErrInvalid, "%q is ambiguous: %s; to mean the very text, put the value in double quotes", word, advice)
}

// compare returns the condition on a value of type t, without its field. It takes != for =.
func compare(in *jsondoc.Input, t *shape.Type, op, text string) (query.Cond, error) {
	comparison, byOrder := comparisons[op]
	switch {
	case op == "match": // quotes are no part of any word
		return query.Cond{Op: query.Match, Value: text}, nil
	case text == "null" && byOrder:
		return query.Cond{Op: comparison}, nil
	case text == "null" && op != "in":
		return query.Cond{Op: query.Eq}, nil
	case t.Width() == 0:
		return query.Cond{}, errs.New(errs.ErrInvalid, "a %s can only be compared with null", t)
	case op == "in":
		return among(in, t, text)
	}
	value, err := operand(in, t, text)
	if err != nil {
		return query.Cond{}, err
	}
	if !byOrder { // an encoded value can be of any type, even one that has no Go value here
		encoded, err := doc.AppendTuple(nil, t, value)
		return query.Cond{Op: query.In, Value: query.Tuples{encoded}}, err
	}
	cond := query.Cond{Op: comparison}
	if t.Kind == shape.Time {
		cond.Value, _, err = doc.ReadTime(value)
	} else {
		cond.Value, _, err = msgp.ReadIntfBytes(value)
	}
	return cond, err
}

// operand reads a word, or a JSON string for what a word cannot say.
func operand(in *jsondoc.Input, t *shape.Type, text string) ([]byte, error) {
	if strings.HasPrefix(text, `"`) {
		value, _, err := in.Parse(nil, t, []byte(text))
		return value, err
	}
	return in.ParseArgument(t, text)
}

// among returns the condition for "in": values with commas between them, or a JSON array.
func among(in *jsondoc.Input, t *shape.Type, text string) (query.Cond, error) {
	var all query.Tuples
	err := eachListed(in, t, text, func(value []byte) error {
		if bytes.Equal(value, doc.Nil) {
			return errNullInList
		}
		encoded, err := doc.AppendTuple(nil, t, value)
		if err != nil {
			return err
		}
		all = append(all, encoded)
		return nil
	})
	if err != nil {
		return query.Cond{}, err
	}
	return query.Cond{Op: query.In, Value: all}, nil
}

var errNullInList = errs.New(errs.ErrInvalid, "in takes no null: compare with = null")

// eachListed visits the values after "in", in msgpack.
func eachListed(in *jsondoc.Input, t *shape.Type, text string, visit func(value []byte) error) error {
	if strings.HasPrefix(text, "[") {
		nullable := &shape.Type{Kind: shape.Pointer, Elem: t}
		list, _, err := in.Parse(nil, &shape.Type{Kind: shape.List, Elem: nullable}, []byte(text))
		if err != nil {
			return err
		}
		return doc.Elements(list, visit)
	}
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		if word == "null" {
			return errNullInList
		}
		value, err := operand(in, t, word)
		if err != nil {
			return err
		}
		if err := visit(value); err != nil {
			return err
		}
	}
	return nil
}
