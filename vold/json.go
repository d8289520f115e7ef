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
	var line bytes.Buffer
	encoder, separator := jsonEncoder(&line), ""
	_ = w.WriteByte('[')
	for i := range entries {
		line.Reset()
		line.WriteString(separator)
		_ = encoder.Encode(&entries[i]) // strings always encode
		_, _ = w.Write(bytes.TrimSuffix(line.Bytes(), []byte("\n")))
		separator = ",\n "
	}
	_, _ = w.WriteString("]\n")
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
	Source string       `json:"source,omitempty"`
	Values []jsonString `json:"values,omitempty"`
}

// jsonString refuses null, which encoding/json would read as "".
type jsonString string

func (s *jsonString) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return fmt.Errorf("the value %s is not a string", clip(string(data), 40))
	}
	return json.Unmarshal(data, (*string)(s))
}

func (q *request) readJSON(body []byte) error {
	if err := checkUnicode(body); err != nil {
		return badJSON(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return badJSON(errors.New("it does not start with ["))
	}
	for decoder.More() {
		var e *jsonEntry
		if err := decoder.Decode(&e); err != nil || e == nil {
			return badJSON(cmp.Or(err, errors.New("an entry is null")))
		}
		if err := q.add(e.Source, e.Key, convert[string](e.Values)); err != nil {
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

func convert[To, From ~string](texts []From) []To {
	converted := make([]To, len(texts))
	for i, text := range texts {
		converted[i] = To(text)
	}
	return converted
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
