// Package boltlimits says when a bolt store makes checkpoints. It is outside
// the store's package so that the reliability tests can lower the limits.
package boltlimits

// Limits are sizes in bytes, except for MaxSkipped.
type Limits struct {
	// A checkpoint starts once the active table has half the size of the file, within these two
	// bounds. The larger it is, the more of its writes share each page that bbolt rewrites.
	MinTable, MaxTable int
	// Step is about the most that a checkpoint puts in one bbolt transaction. It bounds
	// memory, and how long the log's next sync can wait behind the file's.
	Step int64
	// MaxSkipped starts a checkpoint early where scans keep passing over deletes, as they do at the head of a queue.
	MaxSkipped int64
}

// Current is what all stores use. Only tests change it, while no store is open.
var Current = Limits{MinTable: 4 << 20, MaxTable: 32 << 20, Step: 8 << 20, MaxSkipped: 1 << 18}

// Lower makes a checkpoint follow every few commits, and take several steps.
func Lower() (restore func()) {
	usual := Current
	Current.MinTable = 32 << 10
	Current.MaxTable = 128 << 10
	Current.Step = 32 << 10
	return func() { Current = usual }
}
