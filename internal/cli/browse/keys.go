package browse

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Keys encodes the keys that some words give. A key of several fields is a JSON object,
// or their values with commas between them.
func Keys(in *jsondoc.Input, e *untyped.Entity, words []string) ([][]byte, error) {
	keys := make([][]byte, len(words))
	for i, word := range words {
		key, err := readKey(in, e.KeyType(), word)
		if err != nil {
			return nil, errs.InRecord(e.Name, nil, errs.InField(e.Key, err))
		}
		keys[i] = key
	}
	return keys, nil
}

func readKey(in *jsondoc.Input, t *shape.Type, word string) ([]byte, error) {
	if t.Kind != shape.Struct || strings.HasPrefix(word, "{") {
		return appendKeyPart(nil, in, t, word)
	}
	var names []string
	var types []*shape.Type
	t.Leaves(nil, func(path []string, leaf *shape.Type) {
		names = append(names, strings.Join(path, "."))
		types = append(types, leaf)
	})
	parts := strings.Split(word, ",")
	if len(parts) != len(types) {
		return nil, errs.New(errs.ErrInvalid, "write the key as %s, or as a JSON object", strings.Join(names, ","))
	}
	var key []byte
	for i, part := range parts {
		var err error
		key, err = appendKeyPart(key, in, types[i], part)
		if err != nil {
			return nil, err
		}
	}
	return key, nil
}

func appendKeyPart(key []byte, in *jsondoc.Input, t *shape.Type, word string) ([]byte, error) {
	value, err := in.ParseArgument(t, word)
	if err != nil {
		return nil, err
	}
	return doc.AppendTuple(key, t, value)
}

// KeyWord is the reverse of Keys. A key of several fields is a JSON object only if commas
// would not give it back.
func KeyWord(e *untyped.Entity, key []byte) (string, error) {
	t := e.KeyType()
	value, _, err := doc.FromTuple(nil, t, key)
	if err != nil {
		return "", e.Fail(key, err)
	}
	if t.Kind != shape.Struct {
		return Text(t, value)
	}
	word, err := withCommas(t, key)
	if err != nil {
		return "", err
	}
	if again, err := readKey(new(jsondoc.Input), t, word); err == nil && bytes.Equal(again, key) {
		return word, nil
	}
	object, err := jsondoc.Append(nil, t, value)
	return string(object), err
}

func withCommas(t *shape.Type, key []byte) (string, error) {
	var leaves []*shape.Type
	t.Leaves(nil, func(_ []string, leaf *shape.Type) { leaves = append(leaves, leaf) })
	parts := make([]string, len(leaves))
	for i, leaf := range leaves {
		value, rest, err := doc.FromTuple(nil, leaf, key)
		if err != nil {
			return "", err
		}
		key = rest
		parts[i], err = Text(leaf, value)
		if err != nil {
			return "", err
		}
	}
	return strings.Join(parts, ","), nil
}

// TypedKeyText is KeyText for a key of type t, which tells a UUID from other bytes.
func TypedKeyText(t *shape.Type, key any) string {
	parts, several := key.([]any)
	if !several {
		parts = []any{key}
	}
	var leaves []*shape.Type
	t.Leaves(nil, func(_ []string, leaf *shape.Type) { leaves = append(leaves, leaf) })
	if len(leaves) != len(parts) { // the key is damaged
		return KeyText(key)
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = KeyText(part)
		raw, isBytes := part.([]byte)
		if !isBytes {
			continue
		}
		text, err := Text(leaves[i], msgp.AppendBytes(nil, raw))
		if err != nil { // the bytes do not suit the type, so they stay in base64
			continue
		}
		texts[i] = text
	}
	return strings.Join(texts, ",")
}

// KeyText renders the key of an error as Keys reads it.
func KeyText(key any) string {
	switch k := key.(type) {
	case []any:
		parts := make([]string, len(k))
		for i, part := range k {
			parts[i] = KeyText(part)
		}
		return strings.Join(parts, ",")
	case []byte:
		return base64.StdEncoding.EncodeToString(k)
	case time.Time:
		return k.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(key)
}
