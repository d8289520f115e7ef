// Package fileurl takes apart the URL of a store that is a file or a directory.
package fileurl

import (
	"regexp"
	"strings"

	"github.com/kvmap/kvmap/stores/pebble"
)

// The schemes of the stores that are files or directories.
const (
	Bolt   = "bolt"
	Pebble = "pebble"
	SQLite = "sqlite"
)

// URL names a file or a directory, and the driver that opens it.
type URL struct {
	Scheme string
	Path   string
	// Query is empty, or begins with a question mark.
	Query string
}

var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):(//)?`)

// Parse reads a URL as stores.Open does. It returns false for another kind of store.
func Parse(url string) (URL, bool) {
	match := schemePattern.FindStringSubmatch(url)
	if match == nil {
		return URL{Scheme: Bolt, Path: url}, true
	}
	u := URL{Scheme: strings.ToLower(match[1]), Path: url[len(match[0]):]}
	switch u.Scheme {
	case Bolt:
		return u, true
	case Pebble:
		u.Path, u.Query = pebble.SplitQuery(u.Path)
		return u, true
	case SQLite:
		if i := strings.Index(u.Path, "?"); i >= 0 {
			u.Query = u.Path[i:]
			u.Path = u.Path[:i]
		}
		return u, true
	}
	return URL{}, false
}

// At returns the URL with another path.
func (u URL) At(path string) string { return u.Scheme + "://" + path + u.Query }
