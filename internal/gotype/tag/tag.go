// Package tag parses the kv struct tag.
package tag

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// The values of ondelete.
const (
	Restrict = "restrict"
	Cascade  = "cascade"
	Unlink   = "unlink"
)

// Field is the tag of a field.
type Field struct {
	Skip, Key, Auto, Index, Unique, Version, Expires bool

	Name, Ref, OnDelete, Join, Backref, Order string
	Limit                                     int
}

// Relation reports whether the field holds related records.
func (f Field) Relation() bool { return f.Join != "" || f.Backref != "" }

// Active reports whether the tag says more than how the field is stored.
func (f Field) Active() bool { return f != Field{Name: f.Name, Skip: f.Skip} }

// Entity is the tag of the blank field.
type Entity struct {
	Name, Codec string
	Indexes     []Composite
}

// Composite is an index declared on the blank field.
type Composite struct {
	Fields []string
	Unique bool
}

var (
	keyPattern    = regexp.MustCompile(`(?i)(^|[\s,;"])kv\s*:`)
	quotedPattern = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	namePattern   = regexp.MustCompile(`^[\pL\pN_-]+$`)
	entityPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)
)

// Of returns the text of a field's kv tag. It refuses what reflect would
// silently skip: a second kv tag, or a malformed one.
func Of(structTag reflect.StructTag) (string, error) {
	text, ok := structTag.Lookup("kv")
	keys := keyPattern.FindAllString(quotedPattern.ReplaceAllString(string(structTag), `""`), -1)
	switch {
	case len(keys) > 1:
		return "", invalid(`two kv tags: write one, with commas, as in kv:"key,auto"`)
	case len(keys) == 1 && !ok:
		return "", invalid("malformed tag `%s`: "+`write kv:"…", with a space between tags`, structTag)
	}
	return text, nil
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

type option struct{ name, value string }

// split returns the options in text. A known one that ends in = takes a value.
func split(text string, known, repeatable []string) ([]option, error) {
	var options []option
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		name, value, valued := strings.Cut(part, "=")
		o := option{strings.TrimSpace(name), strings.TrimSpace(value)}
		switch {
		case o.value == "" && slices.Contains(known, o.name+"="):
			return nil, invalid("tag %s needs a value, as in %[1]s=NAME", o.name)
		case valued && slices.Contains(known, o.name):
			return nil, invalid("tag %s takes no value here", o.name)
		case !slices.Contains(known, o.name) && !slices.Contains(known, o.name+"="):
			return nil, invalid("unknown tag %q for this field%s", o.name, shape.Suggest(o.name, known))
		case slices.ContainsFunc(options, func(p option) bool { return p == o || p.name == o.name && !slices.Contains(repeatable, o.name) }):
			return nil, invalid("tag %s is repeated", o.name)
		}
		options = append(options, o)
	}
	return options, nil
}

// ParseEntity parses the tag of the blank field.
func ParseEntity(text string) (e Entity, err error) {
	options, err := split(text, []string{"entity=", "codec=", "index=", "unique="}, []string{"index", "unique"})
	for _, o := range options {
		switch o.name {
		case "entity":
			e.Name = o.value
		case "codec":
			e.Codec = o.value
		default:
			fields := strings.Split(strings.ReplaceAll(o.value, " ", ""), "+")
			e.Indexes = append(e.Indexes, Composite{Fields: fields, Unique: o.name == "unique"})
		}
	}
	if err == nil && e.Name != "" {
		err = CheckEntity(e.Name)
	}
	return e, err
}

// CheckEntity returns why name cannot be an entity's, or nil.
func CheckEntity(name string) error {
	if !entityPattern.MatchString(name) {
		return invalid("entity name %q: use 1 to 63 ASCII letters, digits, _, - and dots", name)
	}
	return nil
}

var fieldOptions = []string{
	"-", "key", "auto", "index", "unique", "version", "expires",
	"name=", "ref=", "ondelete=", "join=", "backref=", "order=", "limit=",
}

// ParseField parses the tag of any other field.
func ParseField(text string) (f Field, err error) {
	options, err := split(text, fieldOptions, nil)
	if err != nil {
		return f, err
	}
	has := map[string]bool{}
	values := map[string]string{}
	for _, o := range options {
		has[o.name] = true
		values[o.name] = o.value
	}
	f = Field{
		Skip: has["-"], Key: has["key"], Auto: has["auto"], Index: has["index"], Unique: has["unique"],
		Version: has["version"], Expires: has["expires"], Name: values["name"], Ref: values["ref"],
		OnDelete: values["ondelete"], Join: values["join"], Backref: values["backref"], Order: values["order"],
	}
	f.Limit, err = strconv.Atoi(values["limit"])
	if has["limit"] && (err != nil || f.Limit < 1) {
		return f, invalid("limit=%s: give a number above 0", values["limit"])
	}
	if err := checkCombination(options, has); err != nil {
		return f, err
	}
	return f, f.checkValues()
}

var (
	// needs gives the tag without which another means nothing.
	needs = map[string]string{"auto": "key", "ondelete": "ref", "order": "backref", "limit": "backref"}
	// allows gives the only tags that may accompany another.
	allows = map[string][]string{
		"-":       {},
		"join":    {},
		"backref": {"order", "limit"},
		"version": {"name", "index"},
		"expires": {"name", "index", "unique"},
		"auto":    {"key", "name", "index", "unique"},
	}
)

func checkCombination(options []option, has map[string]bool) error {
	if has["index"] && has["unique"] {
		return invalid("tags index and unique contradict each other: unique is an index too")
	}
	for _, o := range options {
		if needed, ok := needs[o.name]; ok && !has[needed] {
			return invalid("tag %s needs tag %s", o.name, needed)
		}
		allowed, limited := allows[o.name]
		for _, other := range options {
			if limited && other != o && !slices.Contains(allowed, other.name) {
				return invalid("tags %s and %s contradict each other", o.name, other.name)
			}
		}
	}
	return nil
}

func (f Field) checkValues() error {
	switch {
	case f.Name != "" && (!namePattern.MatchString(f.Name) || utf8.RuneCountInString(f.Name) > 200):
		return invalid("name=%s: use letters, digits, _ and -, up to 200", f.Name)
	case !slices.Contains([]string{"", Restrict, Cascade, Unlink}, f.OnDelete):
		return invalid("ondelete=%s: use restrict, cascade or unlink", f.OnDelete)
	case f.Ref != "":
		return CheckEntity(f.Ref)
	}
	return nil
}
