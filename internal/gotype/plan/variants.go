package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/mem"
)

// An interface with variants is stored as a pointer to a holder: a struct with a pointer
// field for each name, of which exactly one is set. In the catalog those fields form a oneof.
const (
	// variantTag is the struct tag that has the name of a holder's field.
	variantTag   = "kvmap-variant"
	variantOneof = "variant"
)

// ErrUnknownVariant marks the error for a stored variant that the program has not given to Variants.
var ErrUnknownVariant = errs.New(errs.ErrSchema, "unknown variant")

// variants has the Go type for each field of a holder.
type variants []reflect.Type

// Variants returns the conversion for an interface that holds the types of the given values.
func Variants[I any](values map[string]I) (*Conversion, error) {
	t := reflect.TypeFor[I]()
	if t.Kind() != reflect.Interface || len(values) == 0 {
		return nil, errs.New(errs.ErrInvalid, "Variants[%s] needs an interface type, and at least one type that it may hold", t)
	}
	var types variants
	var fields []reflect.StructField
	for i, name := range slices.Sorted(maps.Keys(values)) {
		held := reflect.TypeOf(values[name])
		if err := types.checkNew(name, held); err != nil {
			return nil, errs.New(errs.ErrInvalid, "Variants[%s]: %q: %w", t, name, err)
		}
		types = append(types, held)
		if held.Kind() != reflect.Pointer {
			held = reflect.PointerTo(held)
		}
		fields = append(fields, reflect.StructField{
			Name: "V" + strconv.Itoa(i),
			Type: held,
			Tag:  reflect.StructTag(variantTag + ":" + strconv.Quote(name)),
		})
	}
	return &Conversion{Stored: reflect.PointerTo(reflect.StructOf(fields)), To: types.to, From: types.from, variants: true}, nil
}

func (types variants) checkNew(name string, held reflect.Type) error {
	parsed, err := tag.ParseField("name=" + name)
	switch {
	case err != nil:
		return err
	case parsed.Name != name:
		return errors.New("a name must be one that a field could be stored under")
	case held == nil:
		return errors.New("the value is nil: give one of the type, such as its zero value")
	case slices.Contains(types, held):
		return fmt.Errorf("%s has another name too", held)
	}
	return nil
}

func (types variants) to(stored, value reflect.Value) error {
	if value.IsNil() {
		return nil
	}
	held := value.Elem()
	i := slices.Index(types, held.Type())
	switch {
	case i < 0:
		return fmt.Errorf("it holds a %s, which is not among the types given to mapper.Variants: %v", held.Type(), []reflect.Type(types))
	case held.Kind() != reflect.Pointer:
		held = reflect.New(held.Type())
		held.Elem().Set(value.Elem())
	case held.IsNil():
		return fmt.Errorf("it holds a nil %s, which would come back as a nil interface", held.Type())
	}
	stored.Set(reflect.New(stored.Type().Elem()))
	stored.Elem().Field(i).Set(held)
	return nil
}

// from leaves the value nil if the holder has none of the types.
func (types variants) from(value, stored reflect.Value) error {
	if stored.IsNil() {
		return nil
	}
	for i, t := range types {
		held := stored.Elem().Field(i)
		if held.IsNil() {
			continue
		}
		if !value.IsNil() {
			return errors.New("more than one variant is stored")
		}
		if t.Kind() != reflect.Pointer {
			held = held.Elem()
		}
		value.Set(held)
	}
	return nil
}

func isVariantHolder(t reflect.Type) bool {
	return t.NumField() > 0 && t.Field(0).Tag.Get(variantTag) != ""
}

// addVariants is addFields for a holder. Paths call each field by its variant's name.
func (c *compiler) addVariants(n *Node, path string) error {
	for sf := range n.Shape.Go.Fields() {
		name := sf.Tag.Get(variantTag)
		if err := c.addVariant(n, path, name, sf); err != nil {
			return errs.InField(name, err)
		}
	}
	return nil
}

func (c *compiler) addVariant(n *Node, path, name string, sf reflect.StructField) (err error) {
	f := &Field{GoName: name, Type: sf.Type, offset: sf.Offset}
	if f.Tag, err = tag.ParseField(c.takeAddedTag(path + name)); err != nil {
		return err
	}
	if f.Tag.Name != "" || f.Tag.Skip || f.Tag.Relation() {
		return errs.New(errs.ErrInvalid, "a variant is always stored, and under the name that mapper.Variants gives it")
	}
	f.Tag.Name = name
	if err := c.addStoredField(n, path, f, sf); err != nil {
		return err
	}
	n.Shape.Field(name).Oneof = variantOneof
	return nil
}

// variant writes the holder at p, which may be nil, with only the field that is set.
func (e encoder) variant(dst []byte, holder *Node, p mem.Pointer) ([]byte, error) {
	if p == nil {
		return msgp.AppendNil(dst), nil
	}
	e, err := e.enter(dst)
	if err != nil {
		return nil, err
	}
	isSet := func(f *Field) bool { return *mem.As[mem.Pointer](f.address(p)) != nil }
	f := holder.Fields[slices.IndexFunc(holder.Fields, isSet)]
	dst = msgp.AppendMapHeader(dst, 1)
	dst = append(dst, f.encodedName...)
	if dst, err = e.value(dst, f.Node, f.address(p)); err != nil {
		return nil, errs.InField(f.GoName, err)
	}
	return dst, nil
}

// unknownVariant returns the error for a stored holder that has none of the variants of the interface t.
func unknownVariant(t reflect.Type, holder []byte) error {
	what := "a variant"
	_ = doc.Pairs(holder, func(key, value []byte) error { // it has just been decoded
		if name, _, _ := doc.Name(key); !msgp.IsNil(value) {
			what = "the variant " + errs.Brief(string(name))
		}
		return nil
	})
	return errs.New(ErrUnknownVariant, "it holds %s, which this program lacks: add it to mapper.Variants[%s]", what, t)
}
