package kvmap_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kvmap/kvmap/"

// layers lists the packages from the bottom up. A package belongs to the first
// pattern that it matches, and imports none from a later layer.
var layers = []string{
	`internal/(errs|observe|mem|dirsync|tempdir|boltlimits|unlogged)$`,
	`internal/(format/(tuple|number|shape)|gotype/(deferred|cycle))$`,
	`stores$|stores/|mock$|lazy$|codec$`,
	`internal/(format/|draft$)`,
	`relations$|codec/|internal/(gotype/|(txn|catalog|index|query)(/|$))`,
	`internal/engine/(entity|batch|loops)$`,
	`internal/engine/(autokey|hooks|schemas|subset|tracker)$`,
	`internal/engine/(changelog|refs)$`,
	`internal/engine/core$`,
	`internal/engine/(join|related|integrity|watch)$`,
	`internal/engine/save$`,
	`internal/engine$`,
	`internal/engine/(untyped|lock)$`,
	`internal/engine/migration`,
	`mapper$`,
	`kv$|otelkv$|vold|migrate`,
	`internal/cli/|admin`,
	`cmd/`,
	`internal/testing/|examples/`,
}

func layer(t *testing.T, path string) int {
	i := slices.IndexFunc(layers, func(pattern string) bool {
		return regexp.MustCompile("^" + module + "(" + pattern + ")").MatchString(path)
	})
	if i < 0 {
		t.Fatalf("%s is in no layer", path)
	}
	return i
}

func list(t *testing.T, args ...string) []string {
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layer(t, imported) > layer(t, paths[0]) {
				t.Errorf("%s imports %s, from a higher layer", paths[0], imported)
			}
		}
	}
}

func TestTheMapperLinksNoOtherDriver(t *testing.T) {
	unwanted := regexp.MustCompile(`pebble|mongo|sqlite|pgx|rueidis|etcd/client|aerospike|protobuf|cobra|prometheus|opentelemetry`)
	linked := list(t, "-deps", "./mapper", "./kv")
	if !slices.Contains(linked, "go.etcd.io/bbolt") {
		t.Fatalf("the mapper does not link bbolt: %v", linked)
	}
	for _, path := range linked {
		if unwanted.MatchString(path) {
			t.Errorf("the mapper links %s", path)
		}
	}
}

func TestNoPackageOutgrowsItsLimit(t *testing.T) {
	const maxLines = 3000
	for _, line := range list(t, "-f", `{{.Dir}}|{{join .GoFiles " "}}`, "./...") {
		dir, files, _ := strings.Cut(line, "|")
		lines := 0
		for _, file := range strings.Fields(files) {
			source, err := os.ReadFile(filepath.Join(dir, file))
			if err != nil {
				t.Fatal(err)
			}
			lines += bytes.Count(source, []byte("\n"))
		}
		if lines > maxLines {
			t.Errorf("%s has %d lines, not counting tests: split it", dir, lines)
		}
	}
}
