package api

import (
	"encoding/base64"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// A key travels as the word that the command line takes for it. A word that JavaScript or a
// form could change is in base64, after escapeMark.
const escapeMark = "~"

func escapeKey(word string) string {
	if utf8.ValidString(word) && !strings.HasPrefix(word, escapeMark) && !strings.ContainsFunc(word, unicode.IsControl) {
		return word
	}
	return escapeMark + base64.RawURLEncoding.EncodeToString([]byte(word))
}

// keyText returns the text for an encoded key.
func keyText(e *untyped.Entity, key []byte) (string, error) {
	word, err := browse.KeyWord(e, key)
	return escapeKey(word), err
}

// keyWord returns the request's key as the command line takes it.
func (r *request) keyWord() (string, error) {
	text := r.params.Get("key")
	if text == "" {
		return "", errs.New(errs.ErrInvalid, "the parameter key is missing")
	}
	encoded, escaped := strings.CutPrefix(text, escapeMark)
	if !escaped {
		return text, nil
	}
	word, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return "", errs.New(errs.ErrInvalid, "a key that begins with %s is in base64, and this one is malformed", escapeMark)
	}
	return string(word), nil
}

// key returns the request's key, encoded.
func (r *request) key(e *untyped.Entity) ([]byte, error) {
	word, err := r.keyWord()
	if err != nil {
		return nil, err
	}
	keys, err := browse.Keys(new(jsondoc.Input), e, []string{word})
	if err != nil {
		return nil, err
	}
	return keys[0], nil
}
