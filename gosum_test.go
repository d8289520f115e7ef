package kvmap_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// maxUserModules is how many modules kvmap may add to the go.sum of a program that imports no extra driver.
const maxUserModules = 26

var testify = []string{
	"github.com/stretchr/testify", "github.com/davecgh/go-spew", "github.com/pmezard/go-difflib", "gopkg.in/yaml.v3",
}

// broughtByTestsOf has an entry for each module that such a program links: the further modules that
// the linked packages' own tests need. They are written down because finding them takes a download.
// After adding or upgrading one, compare with go mod tidy in an empty module that imports the mapper.
var broughtByTestsOf = map[string][]string{
	"github.com/agnivade/levenshtein":     {"github.com/arbovm/levenshtein", "github.com/dgryski/trifles"},
	"github.com/cespare/xxhash/v2":        nil,
	"github.com/dgraph-io/ristretto/v2":   append([]string{"github.com/dgryski/go-farm"}, testify...),
	"github.com/dustin/go-humanize":       nil,
	"github.com/go-json-experiment/json":  nil,
	"github.com/google/uuid":              nil,
	"github.com/klauspost/compress":       nil,
	"github.com/philhofer/fwd":            nil,
	"github.com/rivo/uniseg":              nil,
	"github.com/tidwall/btree":            nil,
	"github.com/tinylib/msgp":             nil,
	"github.com/vmihailenco/msgpack/v5":   testify,
	"github.com/vmihailenco/tagparser/v2": nil,
	"go.etcd.io/bbolt":                    append([]string{"golang.org/x/sync"}, testify...),
	"golang.org/x/text":                   nil,
	"golang.org/x/sys":                    nil,
}

// go mod tidy records the module of each package that a program links, and of each package that
// the tests of those packages link. So one import in a test can cost every user dozens of modules.
func TestUsersGetFewModulesInTheirGoSum(t *testing.T) {
	for _, imported := range []string{"mapper", "kv", "migrate"} {
		t.Run(imported, func(t *testing.T) {
			ownPackages, linked := dependencies(t, "./"+imported)
			_, modules := dependencies(t, append([]string{"-test"}, ownPackages...)...)
			for path := range linked {
				brought, known := broughtByTestsOf[path]
				if !known {
					t.Errorf("%s links %s: add that to broughtByTestsOf", imported, path)
				}
				for _, other := range brought {
					modules[other] = true
				}
			}

			names := strings.Join(slices.Sorted(maps.Keys(modules)), "\n")
			t.Logf("%d modules:\n%s", len(modules), names)
			if len(modules) > maxUserModules {
				t.Errorf("a program that imports %s gets %d modules, and may get %d: "+
					"move the tests that bring the new ones to a package under internal/testing", imported, len(modules), maxUserModules)
			}
		})
	}
}

// dependencies runs go list -deps, and returns the packages of kvmap and the other modules that it names.
func dependencies(t *testing.T, args ...string) (ownPackages []string, modules map[string]bool) {
	const format = `{{with .Module}}{{if .Main}}{{$.ImportPath}}{{else}}{{.Path}}{{end}}{{end}}`
	modules = map[string]bool{}
	for _, path := range list(t, append([]string{"-deps", "-f", format}, args...)...) {
		if strings.HasPrefix(path, module) {
			ownPackages = append(ownPackages, path)
		} else {
			modules[path] = true
		}
	}
	return ownPackages, modules
}
