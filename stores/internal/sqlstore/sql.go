package sqlstore

import (
	"strings"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// Prefix returns the name that sets a namespace's tables apart. It always starts with kvmap, so
// that no namespace can reach the application's own tables.
func Prefix(namespace string) (string, error) {
	namespace, err := remote.Namespace(namespace)
	if err != nil {
		return "", err
	}
	return "kvmap_" + namespace, nil
}

// Quote returns a name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// NotNull returns b, or an empty slice for nil, which a driver would send as NULL.
func NotNull(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// ValidSpace reports whether a space can have entries. No other name may reach SQL.
func ValidSpace(space string) bool {
	probe := stores.Batch{Writes: []stores.Write{{Space: space, Key: []byte{0}}}}
	return stores.Capabilities{}.Admit(&probe) == nil
}
