// Package tag parses the kv struct tag, and checks what can be checked from its text
// alone. Package schema checks a tag against its field's type, and gives it its effect.
package tag

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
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

// Field is the tag of a field, with a member for each option. docs/tags.md says what they mean.
type Field struct {
	Skip bool // the option "-"
	Name string

	Key     bool
	Auto    bool
	Index   bool
	Unique  bool
	Fold    bool
	Words   bool
	Version bool
	Expires bool
	Created bool
	Updated bool
	Clear   bool

	Ref      string
	OnDelete string
	Required bool
	Join     string
	Backref  string
	Order    string
	Limit    int
}

// Relation reports whether the field holds related records.
func (f Field) Relation() bool { return f.Join != "" || f.Backref != "" }

// HasEffect reports whether the tag has any option other than name and "-".
func (f Field) HasEffect() bool { return f != Field{Name: f.Name, Skip: f.Skip} }

// Entity is the tag of a struct's blank field, _.
type Entity struct {
	Name, Codec string
	Indexes     []Composite
	// Changes is how long changes are kept, or 0 if the entity has no log.
	Changes time.Duration

	Encrypt, Compress bool
}

// Composite is an index declared on the blank field.
type Composite struct {
	Fields []string // dotted Go names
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
	withoutValues := quotedPattern.ReplaceAllString(string(structTag), `""`)
	keys := keyPattern.FindAllString(withoutValues, -1)
	switch {
	case len(keys) > 1:
		return "", invalid(`two kv tags: write one, with commas, as in kv:"key,auto"`)
	case len(keys) == 1 && !ok:
		return "", invalid("malformed tag `%s`: "+`write kv:"…", with a space between tags`, structTag)
	}
	return text, nil
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

// option is one of the comma-separated parts of a tag.
type option struct{ name, value string }

// exampleValues are for the errors of options whose value is not a name.
var exampleValues = map[string]string{"changes": "24h"}

// split returns the options in text. Known lists the valid names, each followed by =
// if it takes a value, and in both forms if it may. Only those in repeatable may appear
// twice, with different values.
func split(text string, known, repeatable []string) ([]option, error) {
	var options []option
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		name, value, valued := strings.Cut(part, "=")
		o := option{strings.TrimSpace(name), strings.TrimSpace(value)}
		repeats := func(earlier option) bool {
			return earlier == o || earlier.name == o.name && !slices.Contains(repeatable, o.name)
		}
		switch {
		case o.value == "" && slices.Contains(known, o.name+"=") && (valued || !slices.Contains(known, o.name)):
			return nil, invalid("tag %s needs a value, as in %[1]s=%s", o.name, cmp.Or(exampleValues[o.name], "NAME"))
		case valued && slices.Contains(known, o.name) && !slices.Contains(known, o.name+"="):
			return nil, invalid("tag %s takes no value here", o.name)
		case !slices.Contains(known, o.name) && !slices.Contains(known, o.name+"="):
			return nil, invalid("unknown tag %q for this field%s", o.name, shape.Suggest(o.name, known))
		case slices.ContainsFunc(options, repeats):
			return nil, invalid("tag %s is repeated", o.name)
		}
		options = append(options, o)
	}
	return options, nil
}

// The options of the blank field, in the form that split takes.
var (
	entityOptions           = []string{"entity=", "codec=", "index=", "unique=", "changes", "changes=", "encrypt", "compress"}
	repeatableEntityOptions = []string{"index", "unique"}
)

// ParseEntity parses the tag of the blank field.
func ParseEntity(text string) (Entity, error) {
	options, err := split(text, entityOptions, repeatableEntityOptions)
	if err != nil {
		return Entity{}, err
	}
	var e Entity
	for _, o := range options {
		switch o.name {
		case "entity":
			if err := CheckEntity(o.value); err != nil {
				return Entity{}, err
			}
			e.Name = o.value
		case "codec":
			e.Codec = o.value
		case "encrypt":
			e.Encrypt = true
		case "compress":
			e.Compress = true
		case "changes":
			if e.Changes, err = parseRetention(o.value); err != nil {
				return Entity{}, err
			}
		case "index", "unique":
			fields := strings.Split(strings.ReplaceAll(o.value, " ", ""), "+")
			e.Indexes = append(e.Indexes, Composite{Fields: fields, Unique: o.name == "unique"})
		}
	}
	return e, nil
}

// CheckEntity returns why name cannot be an entity's, or nil.
func CheckEntity(name string) error {
	if !entityPattern.MatchString(name) {
		return invalid("entity name %q: use 1 to 63 ASCII letters, digits, _, - and dots", name)
	}
	return nil
}

// fieldOptions are the options of any other field, in the form that split takes.
var fieldOptions = []string{
	"-", "key", "auto", "index", "unique", "fold", "words", "version", "expires", "created", "updated", "clear",
	"name=", "ref=", "ondelete=", "required", "join=", "backref=", "order=", "limit=",
}

// ParseField parses the tag of any field but the blank one.
func ParseField(text string) (Field, error) {
	options, err := split(text, fieldOptions, nil)
	if err != nil {
		return Field{}, err
	}
	has := map[string]bool{}
	values := map[string]string{}
	for _, o := range options {
		has[o.name] = true
		values[o.name] = o.value
	}
	f := Field{
		Skip:     has["-"],
		Name:     values["name"],
		Key:      has["key"],
		Auto:     has["auto"],
		Index:    has["index"],
		Unique:   has["unique"],
		Fold:     has["fold"],
		Words:    has["words"],
		Version:  has["version"],
		Expires:  has["expires"],
		Created:  has["created"],
		Updated:  has["updated"],
		Clear:    has["clear"],
		Ref:      values["ref"],
		OnDelete: values["ondelete"],
		Required: has["required"],
		Join:     values["join"],
		Backref:  values["backref"],
		Order:    values["order"],
	}
	if has["limit"] {
		f.Limit, err = strconv.Atoi(values["limit"])
		if err != nil || f.Limit < 1 {
			return Field{}, invalid("limit=%s: give a number above 0", values["limit"])
		}
	}
	if err := checkCombination(options, has); err != nil {
		return Field{}, err
	}
	if err := f.checkValues(); err != nil {
		return Field{}, err
	}
	return f, nil
}

var (
	// needs maps an option to another that must be present with it.
	needs = map[string]string{"auto": "key", "ondelete": "ref", "required": "ref", "order": "backref", "limit": "backref"}
	// allows maps an option to the only others that may be present with it. An option
	// that has no entry puts no limit on the others.
	allows = map[string][]string{
		"-":       {},
		"join":    {},
		"backref": {"order", "limit"},
		"version": {"name", "clear", "index"},
		"expires": {"name", "clear", "index", "unique"},
		"created": {"name", "clear", "index"},
		"updated": {"name", "clear", "index"},
		"auto":    {"key", "name", "clear", "index", "unique"},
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
