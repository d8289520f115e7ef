package structs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/structs"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/mapper"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withStore calls use with the entities of a store, after fill if that is not nil.
func withStore(t *testing.T, url string, c storeCase, use func(untyped.Catalog)) {
	t.Helper()
	db, err := mapper.Open(t.Context(), url, slices.Concat(c.options, []mapper.Option{mapper.EncryptionKeys(bytes.Repeat([]byte{7}, 32))})...)
	check(t, err)
	defer func() { check(t, db.Close()) }()
	if c.fill != nil {
		c.fill(t, db)
	}
	all, err := untyped.Load(t.Context(), (*engine.DB)(db).Core())
	check(t, err)
	use(all)
}

// contents returns each entry as it is stored, and each record without what a write sets.
func contents(t *testing.T, all untyped.Catalog) (lines []string) {
	for _, e := range all {
		entry, err := json.Marshal(e.Entity)
		check(t, err)
		lines = append(lines, string(entry))
		if e.NeedsType() {
			continue
		}
		kept := &shape.Type{Kind: shape.Struct, Fields: slices.Clone(e.Type.Fields)}
		kept.Fields = slices.DeleteFunc(kept.Fields, func(f *shape.Field) bool { return f.Name == e.Version || f.Name == e.Updated })
		check(t, e.Each(t.Context(), func(d untyped.Document) error {
			normal, err := doc.Normalize(nil, kept, d.Value)
			check(t, err)
			record, err := jsondoc.Append(nil, kept, normal)
			lines = append(lines, string(record))
			return err
		}))
	}
	return lines
}

// declarations returns all that the entries say but their types, in an order that does not depend on their history.
func declarations(t *testing.T, all untyped.Catalog) (lines []string) {
	for _, e := range all {
		if strings.HasPrefix(e.Name, "kv") {
			continue
		}
		declared := untyped.Declaration(e.Entity)
		declared.Type = nil
		for i := range declared.Indexes {
			declared.Indexes[i].ID = 0
		}
		slices.SortFunc(declared.Indexes, func(a, b catalog.Index) int { return strings.Compare(a.Name(), b.Name()) })
		entry, err := json.Marshal(declared)
		check(t, err)
		lines = append(lines, string(entry))
	}
	return lines
}

func writeFile(t *testing.T, path, content string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

const programPath = "github.com/kvmap/kvmap/internal/cli/structs/testdata/program"

// runProgram runs testdata's program in dir, with more source files, by their paths below its own.
// An overlay puts them in this module, so that the build shares its cache and needs no network.
func runProgram(t *testing.T, dir string, sources map[string]string) {
	root, err := filepath.Abs("testdata/program")
	check(t, err)
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range sources {
		overlay.Replace[filepath.Join(root, path)] = filepath.Join(dir, path)
		writeFile(t, filepath.Join(dir, path), source)
	}
	text, err := json.Marshal(overlay)
	check(t, err)
	overlayFile := filepath.Join(dir, "overlay.json")
	writeFile(t, overlayFile, string(text))
	// Each entity instantiates the whole of mapper.Collection, which takes long to optimize.
	program := exec.CommandContext(t.Context(), "go", "run", "-overlay", overlayFile, "-gcflags="+programPath+"/...=-N -l -dwarf=false", root, dir)
	if out, err := program.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestTheStructsCompileAndChangeNothing(t *testing.T) {
	dir := t.TempDir()
	sources := map[string]string{}
	before := map[string][]string{}
	declared := map[string][]string{}
	var imports, calls strings.Builder
	for _, c := range storeCases {
		withStore(t, filepath.Join(dir, c.name+".db"), c, func(all untyped.Catalog) {
			before[c.name] = contents(t, all)
			declared[c.name] = declarations(t, all)
			file, err := structs.Generate(all, c.name, c.entities...)
			check(t, err)
			sources[filepath.Join(c.name, "model.go")] = file.Source
			options := ""
			if strings.Contains(file.Source, "func Options()") {
				options = c.name + ".Options()..."
			}
			fmt.Fprintf(&imports, "import %q\n", programPath+"/"+c.name)
			fmt.Fprintf(&calls, "use(%q, %[1]s.Register, %s)\n", c.name, options)
		})
	}
	sources["cases.go"] = fmt.Sprintf("package main\n%s\nfunc useAll() {\n%s}\n", &imports, &calls)
	runProgram(t, dir, sources)

	for _, c := range storeCases {
		t.Run(c.name, func(t *testing.T) {
			withStore(t, filepath.Join(dir, c.name+".db"), storeCase{}, func(all untyped.Catalog) {
				if diff := cmp.Diff(before[c.name], contents(t, all)); diff != "" {
					t.Errorf("the store has changed:\n%s", diff)
				}
			})
			withStore(t, filepath.Join(dir, c.name+".new.db"), storeCase{}, func(all untyped.Catalog) {
				if diff := cmp.Diff(declared[c.name], declarations(t, all)); (diff != "") != c.partial {
					t.Errorf("a new store differs by %q, and partial is %v", diff, c.partial)
				}
			})
		})
	}
}

func caseNamed(name string) storeCase {
	return storeCases[slices.IndexFunc(storeCases, func(c storeCase) bool { return c.name == name })]
}

func TestTheSourceIsAsInTheGoldenFiles(t *testing.T) {
	for _, name := range []string{"shop", "names", "variants", "messages", "underived"} {
		withStore(t, "mem:", caseNamed(name), func(all untyped.Catalog) {
			file, err := structs.Generate(all, "model")
			check(t, err)
			path := filepath.Join("testdata", name+".golden")
			if *update {
				writeFile(t, path, file.Source)
			}
			if diff := cmp.Diff(readFile(t, path), file.Source); diff != "" {
				t.Errorf("%s:\n%s", path, diff)
			}
		})
	}
}

func TestWhatCannotBePrintedIsRefused(t *testing.T) {
	withStore(t, "mem:", caseNamed("underived"), func(all untyped.Catalog) {
		for _, c := range []struct {
			packageName, entity string
			want                error
		}{
			{"model", "blobs", mapper.ErrUnsupported},
			{"model", "floats", mapper.ErrUnsupported},
			{"model", "nothing", mapper.ErrNotFound},
			{"my-model", "texts", mapper.ErrInvalid},
			{"func", "texts", mapper.ErrInvalid},
		} {
			if _, err := structs.Generate(all, c.packageName, c.entity); !errors.Is(err, c.want) {
				t.Errorf("%s in package %s: got %v, want %v", c.entity, c.packageName, err, c.want)
			}
		}
	})
}
