// Package unlogged asks a store to write no log, which is right only for a draft that a crash
// discards anyway. It is no field of stores.Options, so that no program can ask for it.
package unlogged

import "context"

type key struct{}

// With returns a context for opening a store whose commits need to be durable only once it is closed.
func With(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// In reports whether a context comes from [With].
func In(ctx context.Context) bool { return ctx.Value(key{}) != nil }
