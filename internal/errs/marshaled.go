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

// briefMarshaled renders a value that has a method to marshal itself. It returns ""
// for any other value, and if the method fails or panics, as many do on a zero value.
func briefMarshaled(v reflect.Value) (text string) {
	if !mayMarshalItself(v) {
		return ""
	}
	defer func() {
		if recover() != nil {
			text = ""
		}
	}()
	if v.Kind() != reflect.Pointer { // the methods may have pointer receivers
		p := reflect.New(v.Type())
		p.Elem().Set(v)
		v = p
	}
	text = shorten(marshaledText(v.Interface()))
	if quoted := strconv.Quote(text); strings.ContainsAny(quoted, `\ `) {
		return quoted
	}
	return text
}

// mayMarshalItself reports whether to look for such a method on v. It says no for
// numbers, strings and times, which are readable as they are. It also says no for a
// struct whose method may come from an embedded field, and so omit its other fields.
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

// marshaledText returns the most readable form that a value has, or "".
func marshaledText(value any) string {
	if m, ok := value.(encoding.TextMarshaler); ok {
		return string(nilOnError(m.MarshalText()))
	}
	binary, isBinary := value.(encoding.BinaryMarshaler)
	if s, ok := value.(fmt.Stringer); ok && isBinary {
		return s.String()
	}
	if m, ok := value.(json.Marshaler); ok {
		return strings.Trim(string(nilOnError(m.MarshalJSON())), `"`)
	}
	if isBinary {
		return hex.EncodeToString(nilOnError(binary.MarshalBinary()))
	}
	return ""
}

func nilOnError(form []byte, err error) []byte {
	if err != nil {
		return nil
	}
	return form
}
