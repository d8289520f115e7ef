package schema

import (
	"strings"

	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/query/cond"
)

// Index is an index that an option of Register declares.
type Index struct {
	// Fields is as in the tag of the blank field.
	Fields string
	Unique bool
	// Where makes it a partial index.
	Where []cond.Cond
}

func (b *builder) addOptionIndex(x Index) error {
	if strings.TrimSpace(x.Fields) == "" {
		return invalid("an index needs a field: name one, or several joined by +")
	}
	composite := tag.Composite{Fields: strings.Split(strings.ReplaceAll(x.Fields, " ", ""), "+"), Unique: x.Unique}
	where, err := cond.NewFields(b.Entity.Type, b.Entity.Type, nil).Store(x.Where)
	if err != nil {
		return err
	}
	return b.addComposite(composite, where)
}
