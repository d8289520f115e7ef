package errs

import (
	"encoding"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// briefOwnForm renders a value that marshals itself, by the most readable form
// that it has. It returns "" for any other, and if the method fails or panics, as
// many do on a zero value.
func briefOwnForm(v reflect.Value) (text string) {
	if !mayMarshalItself(v) {
		return ""
	}
	defer func() {
		if recover() != nil {
			text = ""
		}
	}()
	if v.Kind() != reflect.Pointer { // the methods may need one
		p := reflect.New(v.Type())
		p.Elem().Set(v)
		v = p
	}
	text = shorten(ownText(v.Interface()))
	if quoted := strconv.Quote(text); strings.ContainsAny(quoted, `\ `) {
		return quoted
	}
	return text
}

// mayMarshalItself leaves out the kinds that are readable as they are, and a struct
// whose methods may come from an embedded field and so omit its others.
func mayMarshalItself(v reflect.Value) bool {
	if !v.IsValid() || !v.CanInterface() || v.Type().PkgPath() == "time" {
		return false
	}
	switch v.Kind() {
	case reflect.Struct:
		for f := range v.Type().Fields() {
			if f.Anonymous && v.NumField() > 1 {
				return false
			}
		}
		return true
	case reflect.Pointer, reflect.Array, reflect.Slice, reflect.Map:
		return true
	}
	return false
}

func ownText(value any) string {
	if m, ok := value.(encoding.TextMarshaler); ok {
		return string(orNone(m.MarshalText()))
	}
	binary, isBinary := value.(encoding.BinaryMarshaler)
	if s, ok := value.(fmt.Stringer); ok && isBinary {
		return s.String()
	}
	if m, ok := value.(json.Marshaler); ok {
		return strings.Trim(string(orNone(m.MarshalJSON())), `"`)
	}
	if isBinary {
		return hex.EncodeToString(orNone(binary.MarshalBinary()))
	}
	return ""
}

func orNone(form []byte, err error) []byte {
	if err != nil {
		return nil
	}
	return form
}
