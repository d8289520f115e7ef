package shape

import "slices"

// Edit returns a copy of t in which change has altered one struct. The stored
// names lead to that struct, through any pointers, lists and maps. If the struct
// contains itself, those inner uses change with it; other uses of it do not.
// Edit returns nil if t has no such field.
func (t *Type) Edit(names []string, change func(owner *Type)) *Type {
	if t.Elem != nil {
		elem := t.Elem.Edit(names, change)
		if elem == nil {
			return nil
		}
		edited := new(*t)
		edited.Elem = elem
		return edited
	}
	if len(names) == 0 {
		edited := t.clone(map[*Type]*Type{})
		change(edited)
		return edited
	}
	i := slices.Index(t.Fields, t.Field(names[0]))
	if i < 0 {
		return nil
	}
	field := new(*t.Fields[i])
	field.Type = field.Type.Edit(names[1:], change)
	if field.Type == nil {
		return nil
	}
	edited := new(*t)
	edited.Fields = slices.Clone(t.Fields)
	edited.Fields[i] = field
	return edited
}

// clone returns a deep copy of t. Copies has the copy of each type met so far,
// which keeps cycles intact.
func (t *Type) clone(copies map[*Type]*Type) *Type {
	if t == nil || copies[t] != nil {
		return copies[t]
	}
	c := new(*t)
	copies[t] = c
	c.Elem = t.Elem.clone(copies)
	c.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		c.Fields[i] = new(*f)
		c.Fields[i].Type = f.Type.clone(copies)
	}
	return c
}
