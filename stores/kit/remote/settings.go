package remote

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Settings are the parameters that the URL of every shared store takes.
type Settings struct {
	Namespace string
	Relaxed   bool
}

// ReadParams reads the settings from a URL's parameters, among which may be those
// named by others. An empty value is refused, so that an unset variable in a URL
// does not select the default.
func ReadParams(params url.Values, others ...string) (s Settings, err error) {
	known := append([]string{"namespace", "durability"}, others...)
	only := map[string]string{"durability": "relaxed", "tls": "true"}
	hasPassword := slices.ContainsFunc(others, func(name string) bool { return strings.HasSuffix(name, "_password") && params.Has(name) })
	for _, name := range slices.Sorted(maps.Keys(params)) {
		switch values := params[name]; {
		case !slices.Contains(known, name) && hasPassword:
			// The name may be the rest of the password.
			return s, errs.New(stores.ErrInvalid, "the store's URL has an unknown parameter: it takes %s, and you must percent-encode & and + in a password", strings.Join(known, ", "))
		case !slices.Contains(known, name):
			return s, errs.New(stores.ErrInvalid, "the store's URL has the unknown parameter %.40q: it takes %s", name, strings.Join(known, ", "))
		case len(values) > 1 || values[0] == "":
			return s, errs.New(stores.ErrInvalid, "the store's URL must give one value for %s", name)
		case only[name] != "" && values[0] != only[name]:
			return s, errs.New(stores.ErrInvalid, "the store's URL can have %s=%s, and no other value for it", name, only[name])
		}
	}
	s.Relaxed = params.Has("durability")
	s.Namespace, err = Namespace(params.Get("namespace"))
	return s, err
}

// With kvmap_ before it, the longest name is a PostgreSQL identifier.
var namespacePattern = regexp.MustCompile(`^[\w-]{1,57}$`)

// Namespace checks a namespace's name, and gives the default for an empty one.
func Namespace(name string) (string, error) {
	name = cmp.Or(name, "default")
	if !namespacePattern.MatchString(name) {
		return "", errs.New(stores.ErrInvalid, "a namespace is up to 57 ASCII letters, digits, _ and -")
	}
	return name, nil
}
