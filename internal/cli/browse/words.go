// Package browse reads keys, conditions and joins from the words of a command
// line, and renders documents for people.
package browse

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
)

// Keys encodes keys. One of several fields is JSON, or their values with commas.
func Keys(in *jsondoc.Input, u *untyped.Entity, words []string) (keys [][]byte, err error) {
	keys = make([][]byte, len(words))
	for i, word := range words {
		if keys[i], err = key(in, u.KeyType(), word); err != nil {
			return nil, errs.InRecord(u.Name, nil, errs.InField(u.Key, err))
		}
	}
	return keys, nil
}

func key(in *jsondoc.Input, t *shape.Type, word string) (encoded []byte, err error) {
	types := []*shape.Type{t}
	parts := []string{word}
	if t.Kind == shape.Struct && !strings.HasPrefix(word, "{") {
		var names []string
		types = nil
		parts = strings.Split(word, ",")
		t.Leaves(nil, func(path []string, leaf *shape.Type) {
			names = append(names, strings.Join(path, "."))
			types = append(types, leaf)
		})
		if len(parts) != len(types) {
			return nil, errs.New(errs.ErrInvalid, "write the key as %s, or as a JSON object", strings.Join(names, ","))
		}
	}
	for i, t := range types {
		value, err := in.Word(t, parts[i])
		if err == nil {
			encoded, err = doc.AppendTuple(encoded, t, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

var condition = regexp.MustCompile(`(?s)^\s*([^\s=!<>^]+)\s*(!=|<=|>=|\^=|==?|<|>|\sin\s)\s*(.*)$`)

var comparisons = map[string]query.Op{"<": query.Lt, "<=": query.Le, ">": query.Gt, ">=": query.Ge, "^=": query.Prefix}

// Conditions reads conditions such as Age>=18.
func Conditions(in *jsondoc.Input, u *untyped.Entity, words []string) ([]query.Cond, error) {
	conds := make([]query.Cond, len(words))
	for i, word := range words {
		parts := condition.FindStringSubmatch(word)
		if parts == nil {
			return nil, errs.New(errs.ErrInvalid, "%q is no condition: write a field, one of = != < <= > >= ^= in, and a value, all in quotes for the shell", word)
		}
		field := parts[1]
		op := strings.TrimSpace(parts[2])
		text := parts[3]
		if err := unmistakable(word, op, text); err != nil {
			return nil, err
		}
		_, t, err := u.Type.Lookup(field)
		if err != nil {
			return nil, errs.InRecord(u.Name, nil, err)
		}
		if conds[i], err = compare(in, t.Element(), op, text); err != nil {
			return nil, errs.InRecord(u.Name, nil, errs.InField(field, err))
		}
		conds[i].Field = field
		if op == "!=" {
			conds[i] = query.Cond{Op: query.Not, Value: []query.Cond{conds[i]}}
		}
	}
	return conds, nil
}

var (
	foreignOperator = regexp.MustCompile(`^[^=!<>^]*(<>|=[<>~]|[!=]==|<<|>>)`)
	conjunction     = regexp.MustCompile(`(?i)\s(and|or|&&|\|\|)\s+[\w.]+(\s*(!=|\^=|[=<>])|\sin\s)`)
	singleQuoted    = regexp.MustCompile(`(?s)^'.*'$`)
)

// unmistakable refuses the syntax of other languages, which would pass for part of
// a string and quietly match the wrong records.
func unmistakable(word, op, text string) error {
	var advice string
	switch {
	case foreignOperator.MatchString(word) && op != "in":
		advice = "the operators are = != < <= > >= ^= in"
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

func compare(in *jsondoc.Input, t *shape.Type, op, text string) (c query.Cond, err error) {
	c.Op = comparisons[op]
	switch {
	case text == "null" && op != "in":
		c.Op = max(c.Op, query.Eq)
		return c, nil
	case t.Width() == 0:
		return c, errs.New(errs.ErrInvalid, "a %s can only be compared with null", t)
	case op == "in":
		return among(in, t, text)
	}
	value, err := operand(in, t, text)
	switch {
	case err != nil:
	case c.Op == 0:
		var encoded []byte
		encoded, err = doc.AppendTuple(nil, t, value)
		c.Op = query.In
		c.Value = query.Tuples{encoded}
	case t.Kind == shape.Time:
		c.Value, _, err = doc.ReadTime(value)
	default:
		c.Value, _, err = msgp.ReadIntfBytes(value)
	}
	return c, err
}

// operand reads a word, or a JSON string for what a word cannot say.
func operand(in *jsondoc.Input, t *shape.Type, text string) ([]byte, error) {
	if strings.HasPrefix(text, `"`) {
		value, _, err := in.Parse(nil, t, []byte(text))
		return value, err
	}
	return in.Word(t, text)
}

// among reads values with commas between them, or a JSON array.
func among(in *jsondoc.Input, t *shape.Type, text string) (query.Cond, error) {
	var all query.Tuples
	add := func(value []byte) error {
		if bytes.Equal(value, doc.Nil) {
			return errs.New(errs.ErrInvalid, "in takes no null: compare with = null")
		}
		encoded, err := doc.AppendTuple(nil, t, value)
		all = append(all, encoded)
		return err
	}
	if strings.HasPrefix(text, "[") {
		list, _, err := in.Parse(nil, &shape.Type{Kind: shape.List, Elem: &shape.Type{Kind: shape.Pointer, Elem: t}}, []byte(text))
		if err == nil {
			err = doc.Elements(list, add)
		}
		return query.Cond{Op: query.In, Value: all}, err
	}
	for word := range strings.SplitSeq(text, ",") {
		value := doc.Nil
		err := error(nil)
		word = strings.TrimSpace(word)
		if word != "null" {
			value, err = operand(in, t, word)
		}
		if err == nil {
			err = add(value)
		}
		if err != nil {
			return query.Cond{}, err
		}
	}
	return query.Cond{Op: query.In, Value: all}, nil
}
