package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// maxKeyBytes is the longest value of a key that is chosen unasked. It leaves room in an index's entries.
const maxKeyBytes = 255

// keyRank says how surely a column's name is that of an entity's key: 2 for id, 1 for the
// like of user_id in users, and otherwise 0.
func keyRank(entity, column string) int {
	owner, isID := strings.CutSuffix(jsondoc.Fold(FieldName(column)), "id")
	entity = jsondoc.Fold(entity)
	switch {
	case !isID:
		return 0
	case owner == "":
		return 2
	case slices.Contains([]string{owner, owner + "s", owner + "es", strings.TrimSuffix(owner, "y") + "ies"}, entity):
		return 1
	}
	return 0
}

func (p *planner) chooseKey() error {
	if len(p.opts.Key) > 0 {
		return p.useGivenKey()
	}
	rank := func(f *shape.Field) int { return keyRank(p.opts.Entity, p.sources[f].name) }
	candidates := slices.DeleteFunc(slices.Clone(p.Record.Fields), func(f *shape.Field) bool { return p.sources[f].keys == nil })
	slices.SortStableFunc(candidates, func(a, b *shape.Field) int { return rank(b) - rank(a) })
	reason := "no column is named as an ID"
	if p.opts.AutoKey {
		reason = "--auto-key asks for it"
	}
	for _, f := range candidates {
		obstacle, err := p.keyObstacle(f)
		if err != nil {
			return err
		}
		if obstacle == "" {
			p.Entity.Key = f.Name
			p.Entity.Auto = f.Type.Kind.Integer()
			p.Report.KeyReason = "it is named as an ID, and each record has its own"
			return nil
		}
		reason = f.Name + " " + obstacle
	}
	p.addKey("ID", &shape.Type{Kind: shape.Int64})
	p.Entity.Auto = true
	p.Report.KeyReason = "it was added and numbers the records, since " + reason
	return nil
}

// keyObstacle says why a candidate cannot be the key, or returns "".
func (p *planner) keyObstacle(f *shape.Field) (string, error) {
	keys := p.sources[f].keys
	switch kind := f.Type.Kind; {
	case kind == shape.Pointer:
		return "is missing in some", nil
	case !kind.Integer() && kind != shape.BigInt && kind != shape.String:
		return "is a " + f.Type.String(), nil
	case p.decisions[f.Type].zero:
		return "is zero or empty in some, which a key cannot be", nil
	case keys.longest > maxKeyBytes:
		return "has long values", nil
	}
	repeats, err := keys.repeats()
	if repeats {
		return "has a value twice", err
	}
	return "", err
}

// useGivenKey leaves it to the import to refuse each record whose key is missing, zero or taken.
func (p *planner) useGivenKey() error {
	var parts []*shape.Field
	for _, name := range p.opts.Key {
		f, err := p.column("--key", name)
		if err != nil {
			return err
		}
		if slices.Contains(parts, f) {
			return errs.New(errs.ErrInvalid, "--key names %q twice", name)
		}
		parts = append(parts, f)
	}
	complete := true
	for _, f := range parts {
		complete = complete && f.Type.Kind != shape.Pointer && !p.decisions[f.Type].zero
		f.Type = f.Type.Target()
		if kind := f.Type.Kind; kind == shape.Bool || kind.Float() || kind >= shape.JSON {
			return errs.InField(f.Name, errs.New(errs.ErrInvalid, "a %s cannot be a key: choose another --key, or give it another --type", f.Type))
		}
	}
	p.Report.KeyReason = "--key names it"
	if len(parts) == 1 {
		p.Entity.Key = parts[0].Name
		p.Entity.Auto = complete && parts[0].Type.Kind.Integer() // else a missing key would be made up
		return nil
	}
	t := p.Entity.Type
	t.Fields = slices.DeleteFunc(t.Fields, func(f *shape.Field) bool { return slices.Contains(parts, f) })
	p.addKey("Key", &shape.Type{Kind: shape.Struct, Fields: parts})
	return nil
}

// addKey adds a first field, under a name that no column could be taken for.
func (p *planner) addKey(base string, t *shape.Type) {
	name := base
	taken := func(f *shape.Field) bool { return jsondoc.Fold(f.Name) == jsondoc.Fold(name) }
	for n := 1; slices.ContainsFunc(p.Record.Fields, taken); n++ {
		name = "Row" + base
		if n > 1 {
			name += fmt.Sprint(n)
		}
	}
	p.Entity.Key = name
	p.Entity.Type.Fields = slices.Insert(p.Entity.Type.Fields, 0, &shape.Field{Name: name, GoName: name, Type: t})
}
