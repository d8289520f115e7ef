package faults

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// callsNoStore are the public functions that make no call to a store of their own.
var callsNoStore = map[string]string{
	"mapper": `Cache ReadOnly Tag And Contains Eq Ge Gt Has In Le Lt Ne Not Or Prefix Problem.String ProblemKind.String
		Collection.Saving Collection.Where Collection.With Query.Explain Query.Filter Query.Limit Query.Offset Query.OrderBy Query.Where Query.With
		DB.CacheStats DB.Close New Open Convert Variants KeepOldForms EncryptionKeys Index Unique Match
		Logger Observe SlowCalls AfterCommit Detach Collection.OnWrite Collection.Scope`,
	"lazy":      `Value.GobDecode Value.GobEncode Value.IsZero Value.Loaded Value.MarshalJSON Value.Peek Value.Set Value.String Value.UnmarshalJSON`,
	"relations": `Many One`,
	"kv":        `Encrypted Lease TTL Lock.Context Lock.Token Map.List`, // List returns the iterator of Query.All
	"migrate":   `Lease OnProgress Reset Tag Migration.DB Migration.IfPresent`,
	"vold":      `Config.Listen Error.Error Handler.Serve`,
}

// A function counts as covered only if it was on the stack of a call to the
// store, so no list can claim what the operations do not do.
func TestEveryPublicFunctionHasAnOperation(t *testing.T) {
	reached := new(callers)
	for _, s := range []interface{ trace(*testing.T, *callers) }{reads, writes, schemas, keyValues, locks, migrations, directory, services, rekeying} {
		s.trace(t, reached)
	}
	for pkg, names := range callsNoStore {
		files, err := filepath.Glob(filepath.Join("..", "..", "..", "..", pkg, "*.go"))
		if err != nil || len(files) == 0 {
			t.Fatalf("package %s has no files: %v", pkg, err)
		}
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
			for name, lines := range publicFunctions(t, file) {
				if !slices.Contains(strings.Fields(names), name) && !reached.has(pkg+"/"+filepath.Base(file), lines) {
					t.Errorf("%s.%s never meets a fault: add an operation for it, or list it in callsNoStore", pkg, name)
				}
			}
		}
	}
}

func (s suite[P]) trace(t *testing.T, reached *callers) {
	for _, op := range s.operations {
		(&sweep[P]{suite: s, operation: op, in: settings[0], reached: reached}).runBaseline(t)
	}
}

// publicFunctions returns the first and last line of each.
func publicFunctions(t *testing.T, file string) map[string][2]int {
	positions := token.NewFileSet()
	found := map[string][2]int{}
	parsed, err := parser.ParseFile(positions, file, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range parsed.Decls {
		f, ok := decl.(*ast.FuncDecl)
		if !ok || !f.Name.IsExported() {
			continue
		}
		name := f.Name.Name
		if f.Recv != nil {
			receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"), "[")
			name = receiver + "." + name
		}
		if ast.IsExported(name) {
			found[name] = [2]int{positions.Position(f.Pos()).Line, positions.Position(f.End()).Line}
		}
	}
	return found
}

// callers is a set of places in the source.
type callers struct{ places sync.Map }

type place struct {
	file string // with its folder
	line int
}

func (c *callers) addStack() {
	var stack [256]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		c.places.Store(place{path.Base(path.Dir(f.File)) + "/" + path.Base(f.File), f.Line}, true)
	}
}

func (c *callers) has(file string, lines [2]int) (found bool) {
	for line := lines[0]; line <= lines[1] && !found; line++ {
		_, found = c.places.Load(place{file, line})
	}
	return found
}
