package vold

import (
	"bufio"
	"bytes"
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
	contentType:     []string{jsonType},
	writeEntries:    writeJSONEntries,
	writeFailure:    func(w *bufio.Writer, e *Error) { _ = jsonEncoder(w).Encode(e) },
	acknowledgement: "{}\n",
}

func writeJSONEntries(w *bufio.Writer, entries []Entry) {
	_ = w.WriteByte('[')
	for i, e := range entries {
		if i > 0 {
			_, _ = w.WriteString(",\n ")
		}
		writeJSONString(w, `{"scope":`, e.Scope)
		writeJSONString(w, `,"type":`, e.Type)
		writeJSONString(w, `,"name":`, e.Name)
		_, _ = w.WriteString(`,"values":[`)
		separator := ""
		for _, v := range e.Values {
			writeJSONString(w, separator, v)
			separator = ","
		}
		_, _ = w.WriteString("]}")
	}
	_, _ = w.WriteString("]\n")
}

// writeJSONString writes before as it is, and then text as a JSON string.
func writeJSONString(w *bufio.Writer, before, text string) {
	_, _ = w.WriteString(before)
	_ = w.WriteByte('"')
	if isXMLSafeASCII(text) && !strings.ContainsAny(text, `"\`) {
		_, _ = w.WriteString(text)
	} else {
		escapeJSON(w, text)
	}
	_ = w.WriteByte('"')
}

func escapeJSON(w *bufio.Writer, text string) {
	var line bytes.Buffer
	encoder := jsonEncoder(&line)
	for chunk := range textChunks(text) {
		line.Reset()
		_ = encoder.Encode(chunk) // strings always encode
		unquoted := line.Bytes()[len(`"`) : line.Len()-len("\"\n")]
		_, _ = w.Write(unquoted)
	}
}

// jsonEncoder returns an encoder that does not escape HTML, so that the & of a URL
// stays readable.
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

// readJSON adds the entries of a JSON body to the request.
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
			return badRequest(e.queryForm(), err)
		}
	}
	last, _ := decoder.Token()
	trailing := bytes.TrimSpace(body[decoder.InputOffset():])
	if last != json.Delim(']') || len(trailing) > 0 {
		return badJSON(errors.New("it does not end with its array"))
	}
	return nil
}

func badJSON(err error) error {
	return fmt.Errorf(`the body is not JSON like [{"name":"k","values":["v"]}]: %w`, err)
}

// readJSONEntry goes token by token, since Decode would take null for "", and
// drop the first of two fields with one name.
func readJSONEntry(d *json.Decoder) (jsonEntry, error) {
	token, err := d.Token()
	if err != nil {
		return jsonEntry{}, err
	}
	if token != json.Delim('{') {
		return jsonEntry{}, unexpectedToken(token, "an object")
	}
	var e jsonEntry
	seen := map[string]bool{}
	for d.More() {
		field, err := readJSONString(d)
		if err != nil {
			return jsonEntry{}, err
		}
		field = strings.ToLower(field)
		if seen[field] {
			return jsonEntry{}, fmt.Errorf("an entry has the field %q twice", field)
		}
		seen[field] = true
		if err := e.readField(d, field); err != nil {
			return jsonEntry{}, err
		}
	}
	if _, err := d.Token(); err != nil { // the closing brace
		return jsonEntry{}, err
	}
	return e, nil
}

func (e *jsonEntry) readField(d *json.Decoder, field string) (err error) {
	switch field {
	case "scope":
		e.Scope, err = readJSONString(d)
	case "type":
		e.Type, err = readJSONString(d)
	case "name":
		e.Name, err = readJSONString(d)
	case "source":
		e.Source, err = readJSONString(d)
	case "values":
		e.Values, err = readJSONValues(d)
	default:
		err = fmt.Errorf("unknown field %q", truncate(field, 40))
	}
	return err
}

func readJSONValues(d *json.Decoder) ([]string, error) {
	token, err := d.Token()
	if err != nil {
		return nil, err
	}
	if token == nil { // many languages write an empty list as null
		return nil, nil
	}
	if token != json.Delim('[') {
		return nil, unexpectedToken(token, "an array")
	}
	var values []string
	for d.More() {
		value, err := readJSONString(d)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if _, err := d.Token(); err != nil { // the closing bracket
		return nil, err
	}
	return values, nil
}

func readJSONString(d *json.Decoder) (string, error) {
	token, err := d.Token()
	if err != nil {
		return "", err
	}
	text, ok := token.(string)
	if !ok {
		return "", unexpectedToken(token, "a string")
	}
	return text, nil
}

func unexpectedToken(token json.Token, wanted string) error {
	if token == nil {
		token = "null"
	}
	return fmt.Errorf("%s is not %s", truncate(fmt.Sprint(token), 40), wanted)
}

var (
	// wholeEscape matches a whole surrogate pair or an escaped backslash. Once those
	// are taken out of a text, whatever halfPair matches is a lone surrogate.
	wholeEscape = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)
	halfPair    = regexp.MustCompile(`\\u[dD][89a-fA-F]..`)
)

// checkUnicode refuses invalid UTF-8 and lone surrogates, which encoding/json would
// silently replace with U+FFFD.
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
