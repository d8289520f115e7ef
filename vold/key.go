package vold

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"
)

// Key names a set of values.
type Key struct {
	// Scope is a path, such as /c/s1/.
	Scope string `json:"scope"`
	Type  string `json:"type"`
	// Name is a prefix in a lookup if it ends in three dots.
	Name string `json:"name"`
}

// Entry is a key with its values, which are a set.
type Entry struct {
	Key
	Values []string `json:"values"`
}

// queryForm returns the key as a URL's query has it, such as /c/s1/type:name.
func (k Key) queryForm() string {
	scope := strings.ReplaceAll(url.QueryEscape(strings.Trim(k.Scope, "/")), "%2F", "/")
	return strings.TrimSuffix("/"+scope, "/") + "/" + url.QueryEscape(k.Type) + ":" + url.QueryEscape(k.Name)
}

func (k Key) compare(other Key) int {
	return cmp.Or(
		strings.Compare(k.Scope, other.Scope),
		strings.Compare(k.Type, other.Type),
		strings.Compare(k.Name, other.Name),
	)
}

func (k Key) size() int { return len(k.Scope) + len(k.Type) + len(k.Name) }

// prefix returns the name without its final three dots, and whether it had them.
func (k Key) prefix() (prefix string, ok bool) { return strings.CutSuffix(k.Name, "...") }

// parseKey reads [[SOURCE]/SCOPE/][TYPE:]NAME. It splits before it decodes, so
// an encoded slash or colon in a type or a name is text.
func parseKey(text string) (source string, k Key, err error) {
	if first := strings.IndexByte(text, '/'); first >= 0 {
		last := strings.LastIndexByte(text, '/')
		source = text[:first]
		k.Scope = text[first:last]
		text = text[last+1:]
	}
	if kind, name, typed := strings.Cut(text, ":"); typed {
		k.Type = kind
		text = name
	}
	k.Name = text
	for _, part := range [...]*string{&source, &k.Scope, &k.Type, &k.Name} {
		if *part, err = unescape(*part); err != nil {
			return "", Key{}, err
		}
	}
	return source, k, nil
}

func unescape(text string) (string, error) {
	text, err := url.QueryUnescape(text)
	if err != nil {
		return "", fmt.Errorf("%w: write a percent sign as %%25", err)
	}
	return text, nil
}

// joinScopes returns a scope with one slash at each end, and without empty, .
// or .. levels.
func joinScopes(outer, inner string) string {
	joined := "/" + strings.TrimPrefix(outer, "/") + "/"
	if inner != "" {
		joined += strings.TrimPrefix(inner, "/") + "/"
	}
	cleaned := path.Clean(joined) // drops the final slash, except of the root
	switch cleaned {
	case "/":
		return cleaned
	case joined[:len(joined)-1]: // it was clean already, which saves an allocation
		return joined
	default:
		return cleaned + "/"
	}
}

// parentScope returns the scope one level up, or "" for the root.
func parentScope(scope string) string {
	return scope[:strings.LastIndexByte(scope[:len(scope)-1], '/')+1]
}

// check refuses a key or a source that is too large, or is not text.
func (k Key) check(source string) error {
	depth := strings.Count(k.Scope, "/") - 1
	switch {
	case k.size() > maxKey:
		return tooLarge("the scope, type and name have %d bytes, and the limit is %d", k.size(), maxKey)
	case len(source) > maxSource:
		return tooLarge("the source has %d bytes, and the limit is %d", len(source), maxSource)
	case depth > maxDepth:
		return tooLarge("the scope has %d levels, and the limit is %d", depth, maxDepth)
	}
	return cmp.Or(
		checkText("the source", source),
		checkText("the scope", k.Scope),
		checkText("the type", k.Type),
		checkText("the name", k.Name),
	)
}

func checkValues(values []string) error {
	for _, v := range values {
		if err := checkText("a value", v); err != nil {
			return err
		}
	}
	return nil
}

// checkText refuses what XML 1.0 cannot carry, even as a character reference.
func checkText(what, text string) error {
	const advice = ": encode binary data, for example in base64"
	if !utf8.ValidString(text) {
		return errors.New(what + " is not UTF-8" + advice)
	}
	for _, r := range text {
		isControl := r < ' ' && r != '\t' && r != '\n' && r != '\r'
		if isControl || r == 0xFFFE || r == 0xFFFF {
			return fmt.Errorf("%s has the character %U, which XML cannot carry"+advice, what, r)
		}
	}
	return nil
}
