package mongodb

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

const keepsLogs = false

// logCollections are those that logs need.
var logCollections []layout.Collection

// logs is the part of a store that keeps logs.
type logs struct{}

func (s *store) openLogs() {}

func (s *store) closeLogs() {}

// logEnd answers a get of [stores.LogEndKey] that found no entry.
func (s *store) logEnd(context.Context, layout.Moment, string) (e stores.Entry, found bool, err error) {
	return stores.Entry{}, false, nil
}

// logSpaces lists the logs that have entries.
func (s *store) logSpaces(context.Context, layout.Moment) ([]string, error) { return nil, nil }

// dropLog removes the log of this name, if there is one.
func (s *store) dropLog(context.Context, string) error { return nil }
