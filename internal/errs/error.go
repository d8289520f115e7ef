package errs

import (
	"fmt"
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

// InField says that err, which is not nil, is about a field. Called at each level on
// the way out of a nested value, it builds the dotted path.
func InField(name string, err error) error {
	e, ok := err.(*Error) //nolint:errorlint // an Error deeper in the chain is about something else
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

// InPath says that err, which is not nil, is about a whole path, in place of the part that it names.
func InPath(path string, err error) error {
	if e, ok := err.(*Error); ok && e.Entity == "" { //nolint:errorlint // an Error deeper in the chain is about something else
		err = e.Err
	}
	return &Error{Field: path, Err: err}
}

// InRecord says that err is about an entity and, unless key is nil, one of its records.
// It returns nil, and an error that already names an entity, as they are.
func InRecord(entity string, key any, err error) error {
	if err == nil {
		return nil
	}
	e, ok := err.(*Error) //nolint:errorlint // an Error deeper in the chain is about something else
	if !ok {
		return &Error{Entity: entity, Key: key, Err: err}
	}
	if e.Entity != "" {
		return err
	}
	return &Error{Entity: entity, Key: key, Field: e.Field, Err: e.Err}
}
