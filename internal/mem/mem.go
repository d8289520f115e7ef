// Package mem is the only user of package unsafe.
//
// Encoders and decoders reach a struct's fields by offsets that were worked out once,
// since reflection on every call costs more than the read from the store. Nothing here
// checks types: the caller must know that a Pointer leads to a value laid out as the
// type that it names. The tests run under -race, which turns on the runtime's pointer checks.
package mem

import (
	"reflect"
	"unsafe"
)

// Pointer is the address of a value whose type is known only at run time.
type Pointer = unsafe.Pointer

// Slice is the layout of every slice.
type Slice struct {
	Data     Pointer
	Len, Cap int
}

// Of returns the address of *v.
func Of[T any](v *T) Pointer { return Pointer(v) }

// As returns p as the address of a T.
func As[T any](p Pointer) *T { return (*T)(p) }

// Add returns the address offset bytes into the value at p.
func Add(p Pointer, offset uintptr) Pointer { return unsafe.Add(p, offset) }

// Value returns the value of type t at p, settable even if it is unexported.
func Value(t reflect.Type, p Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

// New allocates a zero value of type t.
func New(t reflect.Type) Pointer { return reflect.New(t).UnsafePointer() }

// Bytes returns the n bytes at p.
func Bytes(p Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// Data returns the address of a slice's first element.
func Data[T any](s []T) Pointer { return Pointer(unsafe.SliceData(s)) }

// String returns b as a string, without copying it. Nobody may change b afterwards.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Typed returns ps as a slice of *T, without copying it.
func Typed[T any](ps []Pointer) []*T { return unsafe.Slice((**T)(Data(ps)), len(ps)) }

// Untyped returns vs as a slice of Pointer, without copying it.
func Untyped[T any](vs []*T) []Pointer { return unsafe.Slice((*Pointer)(Data(vs)), len(vs)) }
