package main

import (
	"context"

	"github.com/kvmap/kvmap/stores"
)

var _ stores.IntegrityChecker = watched{}

// CheckIntegrity passes the call on, which embedding a [stores.Store] does not.
func (w watched) CheckIntegrity(ctx context.Context, spaces ...string) error {
	return stores.CheckIntegrity(ctx, w.Store, spaces...)
}
