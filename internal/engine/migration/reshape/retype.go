package reshape

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Retyping keeps a Transform from losing the values of fields that keep their stored
// names and change their types. For each record, call Apply, then the application's
// function, then Check.
type Retyping struct {
	root *place
	// reset has the paths of the fields that are left to the function.
	reset []string
	// unchanged has the top-level fields with the same Go name and type on both sides.
	unchanged []string
	// risks has the places at which the current record must be checked.
	risks map[*place]*risk
}

// risk is what became of one record's values at a place. They are counted and not paired
// with the results, since the function may filter or reorder the lists that they are in.
type risk struct {
	oldType *shape.Type
	// lost counts the values that were not zero, and were not carried over.
	lost int
	// hasElements says that a slice was converted, and is not empty.
	hasElements bool
}

// NewRetyping returns the Retyping between the types of two Go structs. The fields at
// the reset paths start as zero, and are not checked.
func NewRetyping(oldType, newType *shape.Type, reset []string) *Retyping {
	r := &Retyping{reset: reset, risks: map[*place]*risk{}}
	r.root = &place{Field: &shape.Field{Type: newType}, retyping: r}
	r.root.owner = r.root
	for _, oldField := range oldType.Fields {
		newField := newType.Field(oldField.Name)
		if newField != nil && newField.GoName == oldField.GoName && newField.Type.Go == oldField.Type.Go {
			r.unchanged = append(r.unchanged, newField.Name)
		}
	}
	return r
}

// Apply is [Projection.Apply], and also converts each value that its new type holds exactly.
func (r *Retyping) Apply(from, to *shape.Type, document []byte) ([]byte, error) {
	clear(r.risks)
	return Projection{place: r.root}.Apply(from, to, document)
}

// NeedsCheck reports whether Check could refuse the record that Apply was last given.
func (r *Retyping) NeedsCheck() bool { return len(r.risks) > 0 }

// Check compares the result of Apply with the document that the function made of it. It
// returns ErrInvalid if a value is lost, or if elements may have been repeated.
func (r *Retyping) Check(before, after []byte) error {
	valuesBefore, err := r.valuesAtRisk(before)
	if err != nil {
		return err
	}
	valuesAfter, err := r.valuesAtRisk(after)
	if err != nil {
		return err
	}
	places := slices.SortedFunc(maps.Keys(r.risks), func(a, b *place) int { return strings.Compare(a.path, b.path) })
	for _, p := range places {
		if err := r.risks[p].check(p, valuesBefore[p], valuesAfter[p]); err != nil {
			return errs.InField(p.path, err)
		}
	}
	return nil
}

func (r *Retyping) valuesAtRisk(document []byte) (map[*place][][]byte, error) {
	values := map[*place][][]byte{}
	err := r.root.walk(r.root.Type, document, func(p *place, value []byte) {
		if r.risks[p] != nil {
			values[p] = append(values[p], value)
		}
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

func (r *risk) check(p *place, before, after [][]byte) error {
	if r.lost > 0 && countZeros(p.Type, after) > countZeros(p.Type, before)-r.lost {
		return errs.New(errs.ErrInvalid, "its %s value does not carry over to %s, and the function left it zero: "+
			"set it there, or if zero is meant, pass migrate.Reset(%q)", r.oldType, p.Type, p.path)
	}
	if !r.hasElements {
		return nil
	}
	for i := range min(len(before), len(after)) {
		if wasAppendedTo(p.Type, before[i], after[i]) {
			return errs.New(errs.ErrInvalid, "the old elements were carried over, and the function appended to them, "+
				"which may repeat them: to start with none, pass migrate.Reset(%q)", p.path)
		}
	}
	return nil
}

func wasAppendedTo(t *shape.Type, before, after []byte) bool {
	carried, _ := contentOf(t, before)
	result, _ := contentOf(t, after)
	return len(carried) > 0 && len(result) > len(carried) && bytes.HasPrefix(result, carried)
}

func countZeros(t *shape.Type, values [][]byte) int {
	zeros := 0
	for _, value := range values {
		if isZero(t, value) {
			zeros++
		}
	}
	return zeros
}
