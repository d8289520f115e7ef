package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// primaryValidator returns the check that makes a pool skip hosts until it finds the primary, or
// nil if the store should take the first host that answers.
func primaryValidator(config *pgconn.Config, readOnly bool) pgconn.ValidateConnectFunc {
	severalHosts := slices.ContainsFunc(config.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != config.Host || other.Port != config.Port
	})
	switch {
	case readOnly && !severalHosts:
		return nil
	case !readOnly && severalHosts:
		// This also passes over a primary that was made read-only to be replaced.
		return pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// One name can have several addresses too.
	return pgconn.ValidateConnectTargetSessionAttrsPrimary
}
