package datafile

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// wrapper is a file's only JSON object, which may be a record or have the records inside it.
type wrapper struct {
	// members has the first of its own names.
	members []string
	// objects counts those of members that are objects.
	objects int
	// arrays are those that are empty or begin with an object, and that only objects lead to.
	arrays []array
}

type array struct {
	path       string
	start, end int64
	empty      bool
}

// The limits on what is looked at in a wrapper.
const (
	maxWrapperNames = 1000
	maxWrapperDepth = 8
)

// findRecords returns a function that gives the JSON of the records, on their lines.
// The type is the entity's, or nil for a new one.
func (f *File) findRecords(ctx context.Context, t *shape.Type) (func() io.Reader, error) {
	if f.Array == "." || f.Array == "" && f.Format == formatLines {
		return f.text, nil
	}
	chosen, err := f.chooseArray(readWrapper(ctx, f.text()), t)
	if err != nil || chosen == nil {
		return f.text, err
	}
	f.remarkf("the records are those in %q, and the rest of the object was left out", chosen.path)
	return func() io.Reader { return &cutReader{text: io.LimitReader(f.text(), chosen.end), skip: chosen.start} }, nil
}

// chooseArray returns nil if the object is a record itself.
func (f *File) chooseArray(w wrapper, t *shape.Type) (*array, error) {
	if f.Array != "" {
		if a := findArray(w.arrays, strings.TrimPrefix(f.Array, ".")); a != nil {
			return a, nil
		}
		return nil, invalid("--array has %q, and the input is not one valid object with an array of objects there%s",
			f.Array, shape.Suggest(f.Array, paths(w.arrays)))
	}
	isField := func(name string) bool { return t != nil && findField(t, name) != nil }
	candidates := slices.DeleteFunc(w.arrays, func(a array) bool {
		member, _, _ := strings.Cut(a.path, ".")
		return isField(member) || a.empty && len(w.members) > 1
	})
	mayBeRecord := slices.ContainsFunc(w.members, func(name string) bool { return isField(name) || jsondoc.Fold(name) == "id" })
	switch named := findArray(candidates, f.Infer.Entity); {
	case len(candidates) == 0 && t == nil && w.objects > 1 && w.objects == len(w.members):
		return nil, invalid("line 1: it is unclear whether the object is one record, since each of its members is an object: give --array . " +
			"if it is, or else make an array of the members, as with jq 'to_entries | map({id: .key} + .value)'")
	case len(candidates) == 0 || mayBeRecord && t != nil && f.input.IgnoreUnknown:
		return nil, nil
	case named != nil:
		return named, nil
	case len(candidates) == 1 && !mayBeRecord:
		return &candidates[0], nil
	}
	return nil, invalid("line 1: it is unclear where the records are, since the object has %.200q inside it: "+
		"name their array, as with --array %.60s, or give --array . if the object is one record", paths(candidates), candidates[0].path)
}

func findArray(arrays []array, path string) *array {
	if i := slices.IndexFunc(arrays, func(a array) bool { return a.path == path }); i >= 0 {
		return &arrays[i]
	}
	return nil
}

func paths(arrays []array) (all []string) {
	for _, a := range arrays {
		all = append(all, a.path)
	}
	return all
}

// readWrapper returns the zero wrapper for anything but one valid object. Reading the
// records then reports what is wrong.
func readWrapper(ctx context.Context, text io.Reader) wrapper {
	s := wrapperScanner{input: io.LimitedReader{R: text, N: int64(dump.MaxValue)}}
	s.tokens = jsontext.NewDecoder(&s.input, jsontext.AllowDuplicateNames(true))
	if s.tokens.PeekKind() != '{' || s.object(ctx, "") != nil {
		return wrapper{}
	}
	if _, err := s.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return wrapper{}
	}
	return s.wrapper
}

type wrapperScanner struct {
	wrapper
	// input is limited anew for each element of an array.
	input  io.LimitedReader
	tokens *jsontext.Decoder
}

func (s *wrapperScanner) object(ctx context.Context, prefix string) error {
	if _, err := s.tokens.ReadToken(); err != nil {
		return err
	}
	for s.tokens.PeekKind() != '}' {
		token, err := s.tokens.ReadToken()
		if err != nil {
			return err
		}
		path := prefix + token.String()
		if prefix == "" && len(s.members) < maxWrapperNames {
			s.addMember(path)
		}
		switch next := s.tokens.PeekKind(); {
		case next == '{' && s.tokens.StackDepth() < maxWrapperDepth:
			err = s.object(ctx, path+".")
		case next == '[':
			err = s.array(ctx, path)
		default:
			err = s.tokens.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	_, err := s.tokens.ReadToken()
	return err
}

// addMember notes the member whose value is next.
func (s *wrapperScanner) addMember(name string) {
	s.members = append(s.members, name)
	if s.tokens.PeekKind() == '{' {
		s.objects++
	}
}

func (s *wrapperScanner) array(ctx context.Context, path string) error {
	if _, err := s.tokens.ReadToken(); err != nil {
		return err
	}
	start := s.tokens.InputOffset() - 1
	first := s.tokens.PeekKind()
	for s.tokens.PeekKind() != ']' {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.input.N = int64(dump.MaxValue)
		if _, err := s.tokens.ReadValue(); err != nil {
			return err
		}
	}
	if _, err := s.tokens.ReadToken(); err != nil {
		return err
	}
	if (first == '{' || first == ']') && len(s.arrays) < maxWrapperNames {
		s.arrays = append(s.arrays, array{path: path, start: start, end: s.tokens.InputOffset(), empty: first == ']'})
	}
	return nil
}

// cutReader leaves out the first bytes of a text, but for their line feeds.
type cutReader struct {
	text io.Reader
	skip int64
}

func (c *cutReader) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && c.skip > 0 && len(p) > 0 {
		var n int
		n, err = c.text.Read(p[:min(int64(len(p)), c.skip)])
		c.skip -= int64(n)
		for _, b := range p[:n] {
			if b == '\n' {
				p[kept] = b
				kept++
			}
		}
	}
	if kept > 0 || err != nil {
		return kept, err
	}
	return c.text.Read(p)
}
