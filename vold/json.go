package vold

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

// jsonFormat is an array of entries, one to a line.
var jsonFormat = format{
	contentType: []string{jsonType},
	entries:     writeJSONEntries,
	failure:     func(w *bufio.Writer, e *Error) { _ = jsonEncoder(w).Encode(e) },
	done:        "{}\n",
}

func writeJSONEntries(w *bufio.Writer, entries []Entry) {
	_ = w.WriteByte('[')
	for i, e := range entries {
		if i > 0 {
			_, _ = w.WriteString(",\n ")
		}
		writeJSON(w, `{"scope":`, e.Scope)
		writeJSON(w, `,"type":`, e.Type)
		writeJSON(w, `,"name":`, e.Name)
		_, _ = w.WriteString(`,"values":[`)
		separator := ""
		for _, v := range e.Values {
			writeJSON(w, separator, v)
			separator = ","
		}
		_, _ = w.WriteString("]}")
	}
	_, _ = w.WriteString("]\n")
}

func writeJSON(w *bufio.Writer, before, text string) {
	_, _ = w.WriteString(before)
	_ = w.WriteByte('"')
	if isPlain(text) && !strings.ContainsAny(text, `"\`) {
		_, _ = w.WriteString(text)
	} else {
		escapeJSON(w, text)
	}
	_ = w.WriteByte('"')
}

func escapeJSON(w *bufio.Writer, text string) {
	var line bytes.Buffer
	encoder := jsonEncoder(&line)
	for piece := range pieces(text) {
		line.Reset()
		_ = encoder.Encode(piece) // strings always encode
		_, _ = w.Write(line.Bytes()[len(`"`) : line.Len()-len("\"\n")])
	}
}

// jsonEncoder leaves the & of a URL readable.
func jsonEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// jsonEntry is an element of a request's body.
type jsonEntry struct {
	Key
	Source string   `json:"source,omitempty"`
	Values []string `json:"values,omitempty"`
}

func (q *request) readJSON(body []byte) error {
	if err := checkUnicode(body); err != nil {
		return badJSON(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return badJSON(errors.New("it does not start with ["))
	}
	for decoder.More() {
		e, err := readJSONEntry(decoder)
		if err != nil {
			return badJSON(err)
		}
		if err := q.add(e.Source, e.Key, e.Values); err != nil {
			return badRequest(e.spell(), err)
		}
	}
	if token, _ := decoder.Token(); token != json.Delim(']') || len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return badJSON(errors.New("it does not end with its array"))
	}
	return nil
}

func badJSON(err error) error {
	return fmt.Errorf(`the body is not JSON like [{"name":"k","values":["v"]}]: %w`, err)
}

// readJSONEntry goes token by token, since Decode would take null for "", and
// drop the first of two fields with one name.
func readJSONEntry(d *json.Decoder) (e jsonEntry, err error) {
	if token, err := d.Token(); token != json.Delim('{') {
		return e, cmp.Or(err, isNot(token, "an object"))
	}
	texts := map[string]*string{"scope": &e.Scope, "type": &e.Type, "name": &e.Name, "source": &e.Source}
	for seen := map[string]bool{}; d.More(); {
		field, err := readJSONString(d)
		field = strings.ToLower(field)
		switch {
		case err != nil:
		case seen[field]:
			err = fmt.Errorf("an entry has the field %q twice", field)
		case field == "values":
			e.Values, err = readJSONValues(d)
		case texts[field] != nil:
			*texts[field], err = readJSONString(d)
		default:
			err = fmt.Errorf("unknown field %q", clip(field, 40))
		}
		seen[field] = true
		if err != nil {
			return e, err
		}
	}
	_, err = d.Token()
	return e, err
}

func readJSONValues(d *json.Decoder) (values []string, err error) {
	switch token, err := d.Token(); {
	case token == nil: // null is how many languages write no list
		return nil, err
	case token != json.Delim('['):
		return nil, isNot(token, "an array")
	}
	for d.More() {
		value, err := readJSONString(d)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	_, err = d.Token()
	return values, err
}

func readJSONString(d *json.Decoder) (string, error) {
	token, err := d.Token()
	if text, ok := token.(string); ok || err != nil {
		return text, err
	}
	return "", isNot(token, "a string")
}

func isNot(token json.Token, wanted string) error {
	if token == nil {
		token = "null"
	}
	return fmt.Errorf("%s is not %s", clip(fmt.Sprint(token), 40), wanted)
}

var (
	// wholeEscape is a surrogate pair, or an escaped backslash, which starts no escape.
	wholeEscape = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)
	halfPair    = regexp.MustCompile(`\\u[dD][89a-fA-F]..`)
)

// checkUnicode refuses what encoding/json would replace silently.
func checkUnicode(body []byte) error {
	if !utf8.Valid(body) {
		return errors.New("it is not UTF-8")
	}
	if halfPair.Match(body) {
		if half := halfPair.Find(wholeEscape.ReplaceAllLiteral(body, []byte("_"))); half != nil {
			return fmt.Errorf("%s is half of a surrogate pair, not a character", half)
		}
	}
	return nil
}
