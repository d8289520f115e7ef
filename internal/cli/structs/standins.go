package structs

import "fmt"

// standIn is a type that the file declares in place of one of the application's, of which
// the catalog has only the stored form.
type standIn struct {
	name string
	// source takes the name, and then the form.
	source string
	// form is Binary or Text for a type that marshals itself.
	form string
}

var (
	rawBinary    = standIn{name: "RawBinary", source: rawSource, form: "Binary"}
	rawText      = standIn{name: "RawText", source: rawSource, form: "Text"}
	rawBinaryKey = standIn{name: "RawBinaryKey", source: rawKeySource, form: "Binary"}
	rawTextKey   = standIn{name: "RawTextKey", source: rawKeySource, form: "Text"}
	octet        = standIn{name: "Octet", source: octetSource}
)

const rawSource = `// %[1]s stands in for a type with its own Marshal%[2]s, which the store does not name.
// It keeps the stored form as it is, and checks nothing. Use the real type in its place.
type %[1]s []byte

// Marshal%[2]s returns the stored form.
func (r %[1]s) Marshal%[2]s() ([]byte, error) { return r, nil }

// Unmarshal%[2]s keeps a copy of the stored form.
func (r *%[1]s) Unmarshal%[2]s(form []byte) error {
	*r = append(%[1]s{}, form...)
	return nil
}
`

const rawKeySource = `// %[1]s stands in for a map's key with its own Marshal%[2]s, which the store does not name.
// It keeps the stored form as it is, and checks nothing. Use the real type in its place.
type %[1]s struct{ Form string }

// Marshal%[2]s returns the stored form.
func (r %[1]s) Marshal%[2]s() ([]byte, error) { return []byte(r.Form), nil }

// Unmarshal%[2]s keeps a copy of the stored form.
func (r *%[1]s) Unmarshal%[2]s(form []byte) error {
	r.Form = string(form)
	return nil
}
`

const octetSource = `// %[1]s is an element of a list of numbers. A []uint8 would be stored as bytes.
type %[1]s uint8
`

// standInType returns the name of a stand-in, which it declares on first use.
func (g *generator) standInType(s standIn) string {
	if name := g.standIns[s]; name != "" {
		return name
	}
	name := g.names.claim(s.name)
	g.standIns[s] = name
	g.standInSources = append(g.standInSources, fmt.Sprintf(s.source, name, s.form))
	if s.form != "" {
		g.note("%s stands in for types that marshal themselves, which the store does not name: it keeps their stored form", name)
	}
	return name
}
