package pebble

import (
	"context"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

func init() { embedded.Register("pebble", openURL) }

const cacheParam = "cache_size"

// openURL takes what follows a URL's scheme.
func openURL(ctx context.Context, location string, opts stores.Options) (*Store, error) {
	dir, query := SplitQuery(location)
	cacheSize, err := parseQuery(query)
	if err != nil {
		return nil, err
	}
	return New(ctx, dir, Config{Options: opts, CacheSize: cacheSize})
}

var queryPattern = regexp.MustCompile(`\?\w+=[^?/\\]*$`)

// SplitQuery divides what follows a URL's scheme into the directory and the parameters,
// which are empty or begin with the question mark.
//
// A directory's name may have a question mark too. So an ending such as ?name=value is part
// of the name if a directory of that name exists. Otherwise it is parameters if it sets
// cache_size, or if the directory before it exists: a misspelt parameter is then an error, and does
// not open a new, empty store.
func SplitQuery(location string) (dir, query string) {
	query = queryPattern.FindString(location)
	dir = strings.TrimSuffix(location, query)
	if query == "" || isDirectory(location) {
		return location, ""
	}
	if !strings.Contains(query, cacheParam+"=") && !isDirectory(dir) {
		return location, ""
	}
	return dir, query
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// parseQuery returns the size of the cache, or 0 for an empty query.
func parseQuery(query string) (int64, error) {
	if query == "" {
		return 0, nil
	}
	params, err := url.ParseQuery(query[1:])
	if err != nil {
		return 0, stores.Errorf(stores.ErrInvalid, "the Pebble URL's parameters: %w", err)
	}
	for name := range params {
		if name != cacheParam {
			return 0, stores.Errorf(stores.ErrInvalid, "the store's URL has the unknown parameter %.40q: it takes %s; "+
				"if the question mark is part of the directory's name, end the URL with a slash", name, cacheParam)
		}
	}
	if len(params[cacheParam]) != 1 {
		return 0, stores.Errorf(stores.ErrInvalid, "the store's URL must give one value for %s", cacheParam)
	}
	return parseSize(params.Get(cacheParam))
}

// Nine digits of gibibytes fit an int64.
var sizePattern = regexp.MustCompile(`^([1-9]\d{0,8})(MiB|GiB)$`)

func parseSize(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, stores.Errorf(stores.ErrInvalid,
			"the store's URL has %s=%.40q: give a whole number of MiB or GiB, such as 512MiB, %s", cacheParam, text, cacheRange)
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil {
		return 0, err
	}
	if match[2] == "GiB" {
		return n << 30, nil
	}
	return n << 20, nil
}
