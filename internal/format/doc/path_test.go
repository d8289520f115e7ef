package doc_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

func TestAFieldIsFoundWhateverTheOrderOfTheOthers(t *testing.T) {
	names := []string{"A", "Ab", "Seven77", "Eight888", "Eight889", strings.Repeat("long", 10), "Z"}
	entity := &shape.Type{Kind: shape.Struct}
	for _, name := range names {
		entity.Fields = append(entity.Fields, &shape.Field{Name: name, Type: &shape.Type{Kind: shape.String}})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		stored := slices.Clone(names)
		other := random.IntN(len(stored))
		at := random.IntN(len(stored))
		stored[at], stored[other] = stored[other], stored[at]
		count := random.IntN(len(stored) + 1)

		// The fields past count follow the struct, as those of an outer one may.
		document := msgp.AppendMapHeader(nil, uint32(count))
		values := map[string]string{}
		for i, name := range stored {
			value := strings.Repeat(name, 1+random.IntN(6))
			document = msgp.AppendString(document, name)
			document = msgp.AppendString(document, value)
			if i < count {
				values[name] = value
			}
		}
		for _, name := range names {
			path, err := doc.Resolve(entity, name, false)
			if err != nil {
				t.Fatal(err)
			}
			value, err := path.Value(document)
			if got, _, _ := msgp.ReadStringBytes(value); err != nil || got != values[name] {
				t.Fatalf("in %v, %s is %q, %v", stored[:count], name, got, err)
			}
		}
	}
}
