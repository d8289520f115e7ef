package shape

import "slices"

// Edit returns a copy of t in which change has altered one struct: the one that
// the stored names lead to, through pointers, lists and maps. Other uses of that
// struct stay as they are, except those inside itself. It returns nil if the
// names lead nowhere.
func (t *Type) Edit(names []string, change func(owner *Type)) *Type {
	c := new(*t)
	switch {
	case t.Elem != nil:
		c.Elem = t.Elem.Edit(names, change)
		if c.Elem == nil {
			return nil
		}
	case len(names) == 0:
		c = t.clone(map[*Type]*Type{})
		change(c)
	default:
		i := slices.Index(t.Fields, t.Field(names[0]))
		if i < 0 {
			return nil
		}
		c.Fields = slices.Clone(t.Fields)
		c.Fields[i] = new(*t.Fields[i])
		c.Fields[i].Type = t.Fields[i].Type.Edit(names[1:], change)
		if c.Fields[i].Type == nil {
			return nil
		}
	}
	return c
}

func (t *Type) clone(done map[*Type]*Type) *Type {
	if t == nil || done[t] != nil {
		return done[t]
	}
	c := new(*t)
	done[t] = c
	c.Elem = t.Elem.clone(done)
	c.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		c.Fields[i] = new(*f)
		c.Fields[i].Type = f.Type.clone(done)
	}
	return c
}
