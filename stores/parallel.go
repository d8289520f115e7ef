package stores

// ParallelScanner is a [Store] that may want a large scan to be divided among
// goroutines. It is optional.
type ParallelScanner interface {
	// ScansInParallel reports whether many short calls of Scan, on several goroutines, end
	// sooner than one long call. They do for an ordered store that reads on the caller's core.
	ScansInParallel() bool
}
