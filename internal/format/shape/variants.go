package shape

// HoldsVariants reports whether t is the struct that an interface with variants is stored
// as. Its fields form a oneof, and unlike those of a protobuf message they have no numbers.
func (t *Type) HoldsVariants() bool {
	return len(t.Fields) > 0 && t.Fields[0].Oneof != "" && t.Fields[0].Number == 0
}
