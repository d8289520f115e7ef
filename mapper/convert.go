package mapper

import (
	"errors"
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

// Convert stores every field of type T as S, which must be storable. It is compared,
// indexed and shown as S, and the value of a condition may be a T or an S. It applies
// to all that uses the DB, packages kv and migrate included.
//
// The functions must be safe for concurrent use, and must not change their arguments.
// An error or a panic in one fails the write or the read, and names the field. A write
// calls both, and is refused if the value would not come back equal by T's Equal, Cmp
// or Compare method. Register calls them with the zero T, on which they may fail.
func Convert[T, S any](to func(T) (S, error), from func(S) (T, error)) Option {
	return conversionOption[T](plan.Convert(to, from))
}

// Variants gives the types that a field of the interface type I may hold, by the names
// that are stored with them. Only the types of the values matter:
//
//	mapper.Variants(map[string]Payload{"click": Click{}, "order": &Order{}})
//
// A path goes through the name, as in Eq("Payload.click.URL", url). To write any other
// type is ErrInvalid, and to read a stored name that types lacks is ErrSchema.
func Variants[I any](types map[string]I) Option {
	return conversionOption[I](plan.Variants(types))
}

// conversionOption returns the Option that adds a conversion of T, or that fails with err.
func conversionOption[T any](conversion *plan.Conversion, err error) Option {
	t := reflect.TypeFor[T]()
	return func(s *settings) {
		switch {
		case err != nil:
			s.err = errors.Join(s.err, err)
		case s.conversions[t] != nil:
			s.err = errors.Join(s.err, errs.New(ErrInvalid, "there is more than one Convert or Variants for %s", t))
		case s.conversions == nil:
			s.conversions = plan.Conversions{t: conversion}
		default:
			s.conversions[t] = conversion
		}
	}
}
