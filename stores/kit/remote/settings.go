package remote

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// Settings are the parameters that the URL of every shared store takes.
type Settings struct {
	// Namespace keeps several stores apart in one database. It is "default" unless the URL gives one.
	Namespace string
	// Relaxed is set by durability=relaxed: the user accepts a server that can lose a commit.
	Relaxed bool
}

// onlyValue has the parameters that can have just one value.
var onlyValue = map[string]string{"durability": "relaxed", "tls": "true"}

// ReadParams reads the settings from a URL's parameters. others names the driver's own
// parameters, and any further one is an error. So is a repeated parameter, and an empty
// one, so that an unset variable in a URL does not select the default.
//
// Give a secret parameter a name that ends in "password". If the URL has one, errors do
// not quote an unknown parameter, which may be the rest of the secret.
func ReadParams(params url.Values, others ...string) (Settings, error) {
	known := append([]string{"namespace", "durability"}, others...)
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(known, name) {
			return Settings{}, unknownParam(name, params, known)
		}
		values := params[name]
		if len(values) != 1 || values[0] == "" {
			return Settings{}, invalid("the store's URL must give one value for %s", name)
		}
		if only, ok := onlyValue[name]; ok && values[0] != only {
			return Settings{}, invalid("the store's URL can have %s=%s, and no other value for it", name, only)
		}
	}
	namespace, err := Namespace(params.Get("namespace"))
	if err != nil {
		return Settings{}, err
	}
	return Settings{Namespace: namespace, Relaxed: params.Has("durability")}, nil
}

func unknownParam(name string, params url.Values, known []string) error {
	list := strings.Join(known, ", ")
	for _, other := range known {
		if strings.HasSuffix(strings.ToLower(other), "password") && params.Has(other) {
			return invalid("the store's URL has an unknown parameter: it takes %s, "+
				"and you must percent-encode & and + in a password", list)
		}
	}
	return invalid("the store's URL has the unknown parameter %.40q: it takes %s", name, list)
}

// With kvmap_ before it, the longest name still fits a PostgreSQL identifier.
var namespacePattern = regexp.MustCompile(`^[\w-]{1,57}$`)

// Namespace returns name if it is 1 to 57 ASCII letters, digits, _ and -, and "default" if it
// is empty. It is for a name that comes from a driver's configuration and not from a URL.
func Namespace(name string) (string, error) {
	name = cmp.Or(name, "default")
	if !namespacePattern.MatchString(name) {
		return "", invalid("a namespace is up to 57 ASCII letters, digits, _ and -")
	}
	return name, nil
}

func invalid(format string, args ...any) error {
	return stores.Errorf(stores.ErrInvalid, format, args...)
}
