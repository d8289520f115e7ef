package entity

// The names of the entities that kvmap itself keeps.
const (
	// History has the migration steps that were applied.
	History = "kv-migrations"
	// Locks has the locks of package kv.
	Locks = "kv-locks"
)
