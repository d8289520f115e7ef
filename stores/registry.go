package stores

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Options are the settings that every driver takes beside its URL.
type Options struct {
	// ReadOnly opens an existing store without creating or changing anything.
	// A commit with writes, and DropSpace, are then ErrInvalid.
	ReadOnly bool
}

// Opener opens the store that url names. The URL begins with the scheme that
// the Opener was registered for, and a colon.
type Opener func(ctx context.Context, url string, opts Options) (Store, error)

var (
	openersMu sync.RWMutex
	openers   = map[string]Opener{}
)

// Register makes a driver available under a URL scheme. It panics if the
// scheme is taken.
func Register(scheme string, open Opener) {
	openersMu.Lock()
	defer openersMu.Unlock()
	if _, taken := openers[scheme]; taken {
		panic("stores: scheme " + scheme + " is registered twice")
	}
	openers[scheme] = open
}

// A scheme has two characters or more, so that C:\data is a path.
var schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:`)

// serverPattern matches what is meant for a server and lacks a scheme: a broken or
// quoted URL, user:password@host, key=value settings, or host:port. Taken as a
// path, it would give each machine a file of its own, named with the password.
var serverPattern = regexp.MustCompile(`://|:[^/\\]*@|^[\s"']+\w\w+:|(^|\s)(host|user|password|dbname)=|:\d+(/\w*)?$`)

// Open opens the store that url names, with the driver registered for its
// scheme. A URL without a scheme is the path of a bbolt file.
func Open(ctx context.Context, url string, opts Options) (Store, error) {
	if url == "" {
		return nil, Errorf(ErrInvalid, "the store's URL is empty: give a file's path, or a URL such as mem:")
	}
	if !schemePattern.MatchString(url) {
		if serverPattern.MatchString(url) {
			return nil, Errorf(ErrInvalid, "the store's URL looks meant for a server, "+
				"and does not begin with a scheme such as postgres://: remove any quotes or blanks before it, or write bolt:PATH for a file")
		}
		url = "bolt:" + url
	}
	scheme, rest, _ := strings.Cut(url, ":")
	scheme = strings.ToLower(scheme)

	openersMu.RLock()
	open := openers[scheme]
	known := slices.Sorted(maps.Keys(openers))
	openersMu.RUnlock()
	if open == nil {
		// The rest of the URL stays out of the message: it may hold a password.
		return nil, Errorf(ErrUnsupported,
			"no driver for %s: URLs (this program has %s): "+
				"import the driver's package from github.com/kvmap/kvmap/stores, or write bolt:PATH for a file",
			scheme, strings.Join(known, ", "))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return open(ctx, scheme+":"+rest, opts)
}
