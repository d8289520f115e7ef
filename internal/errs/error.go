package errs

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Error says where a failure happened. Any of Entity, Field and Key may be unset.
type Error struct {
	Entity, Field string
	Key           any
	Err           error
}

func (e *Error) Error() string {
	var parts []string
	record := e.Entity
	if e.Key != nil {
		record = strings.TrimSpace(record + " " + Brief(e.Key))
	}
	if record != "" {
		parts = append(parts, record)
	}
	if e.Field != "" {
		parts = append(parts, "field "+e.Field)
	}
	return strings.Join(append(parts, fmt.Sprint(e.Err)), ": ")
}

func (e *Error) Unwrap() error { return e.Err }

// InField places err under the field name. Called at each level on the way out
// of a nested value, it builds the dotted path.
func InField(name string, err error) error {
	e, ok := err.(*Error) //nolint:errorlint // only an outermost Error is ours to extend
	if !ok || e.Entity != "" {
		return &Error{Field: name, Err: err}
	}
	const longestPath = 200 // a pointer cycle would give a path of a thousand names
	path := name + "." + e.Field
	if len(path) > longestPath {
		path = strings.ToValidUTF8(path[:longestPath], "") + "…"
	}
	return &Error{Field: path, Err: e.Err}
}

// InRecord places err in an entity and, unless key is nil, a record. An error
// that already names an entity is returned as it is.
func InRecord(entity string, key any, err error) error {
	e, ok := err.(*Error) //nolint:errorlint // only an outermost Error is ours to extend
	switch {
	case err == nil:
		return nil
	case !ok:
		return &Error{Entity: entity, Key: key, Err: err}
	case e.Entity != "":
		return err
	}
	return &Error{Entity: entity, Key: key, Field: e.Field, Err: e.Err}
}

// Text of up to briefWhole characters is shown whole, and longer text by its
// first briefStart: a session token or API key must not reach a log.
const briefWhole, briefStart = 20, 8

// Brief renders a key or value for a message, quoted and shortened.
func Brief(key any) string { return brief(reflect.ValueOf(key)) }

func brief(v reflect.Value) string {
	if text := briefOwnForm(v); text != "" {
		return text
	}
	kind := v.Kind()
	list := kind == reflect.Slice || kind == reflect.Array
	switch {
	case kind == reflect.Interface && !v.IsNil():
		return brief(v.Elem())
	case kind == reflect.String:
		return strconv.Quote(shorten(v.String()))
	case list && v.Type().Elem().Kind() == reflect.Uint8:
		raw := make([]byte, v.Len())
		for i := range raw {
			raw[i] = byte(v.Index(i).Uint())
		}
		return shorten(hex.EncodeToString(raw))
	case list:
		return briefParts(v.Len(), v.Index)
	case kind == reflect.Struct && v.NumField() > 0 && v.Type().PkgPath() != "time":
		return briefParts(v.NumField(), v.Field)
	}
	return fmt.Sprint(v)
}

func briefParts(n int, part func(int) reflect.Value) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = brief(part(i))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func shorten(s string) string {
	if len(s) <= briefWhole {
		return s
	}
	return fmt.Sprintf("%.*s…", briefStart, s)
}
