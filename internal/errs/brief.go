package errs

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A key may be a session token or an API key, which must not reach a log. So text of
// more than maxWholeText bytes is shown only by its first shownPrefix characters.
const (
	maxWholeText = 20
	shownPrefix  = 8
)

// Brief renders a key or value for a message, quoted and shortened.
func Brief(key any) string { return brief(reflect.ValueOf(key)) }

func brief(v reflect.Value) string {
	if text := briefMarshaled(v); text != "" {
		return text
	}
	kind := v.Kind()
	list := kind == reflect.Slice || kind == reflect.Array
	switch {
	case kind == reflect.Interface && !v.IsNil():
		return brief(v.Elem())
	case kind == reflect.String:
		return strconv.Quote(shorten(v.String()))
	case list && v.Type().Elem().Kind() == reflect.Uint8:
		raw := make([]byte, v.Len())
		for i := range raw {
			raw[i] = byte(v.Index(i).Uint())
		}
		return shorten(hex.EncodeToString(raw))
	case list:
		return briefParts(v.Len(), v.Index)
	case kind == reflect.Struct && v.NumField() > 0 && v.Type().PkgPath() != "time":
		return briefParts(v.NumField(), v.Field)
	}
	return fmt.Sprint(v)
}

// briefParts renders the elements of a list, or the fields of a struct.
func briefParts(n int, part func(int) reflect.Value) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = brief(part(i))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func shorten(s string) string {
	if len(s) <= maxWholeText {
		return s
	}
	return fmt.Sprintf("%.*s…", shownPrefix, s)
}
