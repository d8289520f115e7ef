package mem

import "reflect"

// maxRecycled is the most bytes that Recycle keeps.
const maxRecycled = 2 << 20

// Recycle empties a slice for its next use, and drops what its elements refer to. It
// returns nil for a huge one, so that a pool does not hold on to that.
func Recycle[T any](s []T) []T {
	if uintptr(cap(s))*reflect.TypeFor[T]().Size() > maxRecycled {
		return nil
	}
	clear(s)
	return s[:0]
}
