package stores

// ParallelScanner is a [Store] that may want a large scan to be divided among
// goroutines. It is optional. A store that wraps another passes the call
// on, with [ScansInParallel].
type ParallelScanner interface {
	// ScansInParallel reports whether many short calls of Scan, on several goroutines, end
	// sooner than one long call. They do for an ordered store that reads on the caller's core.
	ScansInParallel() bool
}

// ScansInParallel reports whether a store is a [ParallelScanner] that does.
func ScansInParallel(s Store) bool {
	scanner, ok := s.(ParallelScanner)
	return ok && scanner.ScansInParallel()
}
