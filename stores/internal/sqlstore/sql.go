package sqlstore

import (
	"regexp"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,57}$`) // with its prefix, a PostgreSQL identifier

// Prefix returns what sets a namespace's tables apart. It always starts with
// kvmap, so that no namespace can reach the application's own tables.
func Prefix(namespace string) (string, error) {
	if namespace == "" {
		return "kvmap", nil
	}
	if !namespacePattern.MatchString(namespace) {
		return "", errs.New(stores.ErrInvalid, "a namespace is up to 57 ASCII letters, digits, _ and -")
	}
	return "kvmap_" + namespace, nil
}

// Quote returns a name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// NotNull keeps nil from being sent as NULL.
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

// Relaxed reads the value of a URL's durability parameter.
func Relaxed(durability string) (bool, error) {
	if durability != "" && durability != "relaxed" {
		return false, errs.New(stores.ErrInvalid, "the URL's durability can only be relaxed")
	}
	return durability != "", nil
}
