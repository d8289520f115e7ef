package mapper

// IsSharded reports whether the DB's store holds a transaction to one record.
func IsSharded(db *DB) bool { return !db.engine.Store().Capabilities().Atomic }
