package errs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// withheld stands in a redacted error for what is private.
const withheld = "(withheld)"

// Private marks an argument of [New] whose text may show the application's data, such as the
// error of a marshaler. [Redact] leaves that text out.
func Private(err error) error { return privateError{err} }

// PrivateValue is Private for a value, which the format shows with %v.
func PrivateValue[T any](value T) error { return privateError{errors.New(fmt.Sprint(value))} }

type privateError struct{ error }

func (e privateError) Unwrap() error { return e.error }

// Redact returns err without the text of its private parts. It matches all that err does.
func Redact(err error) error {
	if err == nil {
		return nil
	}
	text := redactedText(err)
	if text == err.Error() {
		return err
	}
	if e, ok := err.(*Error); ok { //nolint:errorlint // only an outermost Error keeps its type
		return &Error{Entity: e.Entity, Field: e.Field, Key: e.Key, Err: Redact(e.Err)}
	}
	return &redactedError{text: text, cause: err}
}

// redactedError has no Unwrap, since loggers print each error of a chain.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string        { return e.text }
func (e *redactedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e *redactedError) As(target any) bool   { return errors.As(e.cause, target) }

func redactedText(err error) string {
	var causes []error
	switch e := err.(type) { //nolint:errorlint // this walks the chain
	case privateError:
		return withheld
	case *kindError:
		if e.redacted != "" {
			return e.redacted
		}
	case interface{ Unwrap() error }:
		causes = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = e.Unwrap()
	}
	text := err.Error()
	for _, cause := range causes {
		if cause != nil {
			text = strings.ReplaceAll(text, cause.Error(), redactedText(cause))
		}
	}
	return text
}

// formatRedacted formats a message without its private parts. It returns "" if there are none.
func formatRedacted(format string, args []any) string {
	var redacted []any
	for i, arg := range args {
		err, ok := arg.(error)
		if !ok {
			continue
		}
		text := redactedText(err)
		if text == err.Error() {
			continue
		}
		if redacted == nil {
			redacted = slices.Clone(args)
		}
		redacted[i] = errors.New(text)
	}
	if redacted == nil {
		return ""
	}
	return fmt.Errorf(format, redacted...).Error()
}
