package vold

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// xmlFormat is what XStream makes of VolD's Java types.
var xmlFormat = format{
	contentType: []string{"application/xml; charset=utf-8"},
	entries:     writeXMLEntries,
	failure:     writeXMLFailure,
	done:        emptyMap,
}

const emptyMap = "<map/>\n"

func writeXMLEntries(w *bufio.Writer, entries []Entry) {
	if len(entries) == 0 {
		_, _ = w.WriteString(emptyMap)
		return
	}
	_, _ = w.WriteString("<map>")
	for _, e := range entries {
		writeXML(w, "<entry><de.zib.vold.common.Key><scope>", e.Scope, "</scope>")
		writeXML(w, "<keyname>", e.Name, "</keyname>")
		writeXML(w, "<type>", e.Type, "</type></de.zib.vold.common.Key><set>")
		for _, v := range e.Values {
			writeXML(w, "<string>", v, "</string>")
		}
		_, _ = w.WriteString("</set></entry>")
	}
	_, _ = w.WriteString("</map>\n")
}

func writeXMLFailure(w *bufio.Writer, e *Error) {
	writeXML(w, "<map><entry><string>", e.Key, "</string>")
	writeXML(w, "<string>ERROR: ", e.Message, "</string></entry></map>\n")
}

func writeXML(w *bufio.Writer, before, text, after string) {
	_, _ = w.WriteString(before)
	if isPlain(text) {
		_, _ = w.WriteString(text)
	} else {
		for piece := range pieces(text) {
			_ = xml.EscapeText(w, []byte(piece))
		}
	}
	_, _ = w.WriteString(after)
}

// isPlain spares most text the copy that escaping takes.
func isPlain(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '<' || c == '>' || c == '&' {
			return false
		}
	}
	return true
}

// readXML reads the body that VolD's Java client sends.
func (q *request) readXML(body []byte) error {
	r := xmlReader{decoder: xml.NewDecoder(bytes.NewReader(body)), err: checkReferences(body)}
	r.enter("org.springframework.util.LinkedMultiValueMap")
	r.enter("targetMap")
	for r.more("entry") {
		key, values := r.entry()
		if r.err != nil {
			break
		}
		if err := q.addSpelled(key, values...); err != nil {
			return err
		}
	}
	r.leave() // the map
	r.leave() // the document
	if !errors.Is(r.err, io.EOF) {
		return fmt.Errorf("the body is not VolD's XML (JSON needs the header Content-Type: %s): %w", jsonType, r.err)
	}
	return nil
}

var characterReference = regexp.MustCompile(`&#(?:x([0-9A-Fa-f]+)|([0-9]+));`)

// checkReferences refuses surrogates, which encoding/xml would replace silently.
func checkReferences(body []byte) error {
	for rest := body; ; {
		at := characterReference.FindSubmatchIndex(rest)
		if at == nil {
			return nil
		}
		digits := at[2:4]
		base := 16
		if digits[0] < 0 {
			digits = at[4:6]
			base = 10
		}
		if code, _ := strconv.ParseInt(string(rest[digits[0]:digits[1]]), base, 32); utf16.IsSurrogate(rune(code)) {
			return fmt.Errorf("%U is half of a surrogate pair, not a character", code)
		}
		rest = rest[at[1]:]
	}
}

// xmlReader reads a document of a known shape. Unlike xml.Unmarshal it skips
// nothing, so no key or value is dropped. After an error it does nothing.
type xmlReader struct {
	decoder *xml.Decoder
	err     error
}

func (r *xmlReader) entry() (key string, values []string) {
	r.enter("string")
	key = r.text()
	r.enter("linked-list")
	for r.more("string") {
		values = append(values, r.text())
	}
	r.leave()
	return key, values
}

// next returns the text up to the next tag, and that tag's name if it opens an
// element. At the end of the document, the error is io.EOF.
func (r *xmlReader) next() (text, opened string) {
	var b strings.Builder
	for r.err == nil {
		var token xml.Token
		token, r.err = r.decoder.Token()
		switch t := token.(type) {
		case xml.CharData:
			b.Write(t)
		case xml.Directive:
			r.err = errors.New("it has a DOCTYPE or another directive")
		case xml.StartElement:
			return b.String(), t.Name.Local
		case xml.EndElement:
			return b.String(), ""
		}
	}
	return b.String(), ""
}

// tag is next where only white space may come first.
func (r *xmlReader) tag() (opened string) {
	text, opened := r.next()
	text = strings.Trim(text, " \t\r\n\uFEFF")
	if text != "" {
		r.err = fmt.Errorf("the text %q is outside a <string>", clip(text, 40))
	}
	return opened
}

// more enters the next element, and is false if the present one ends instead.
func (r *xmlReader) more(name string) bool {
	opened := r.tag()
	if r.err == nil && opened != "" && opened != name {
		r.err = fmt.Errorf("it has <%s> in place of <%s>", opened, name)
	}
	return r.err == nil && opened != ""
}

func (r *xmlReader) enter(name string) {
	if !r.more(name) && (r.err == nil || errors.Is(r.err, io.EOF)) {
		r.err = fmt.Errorf("<%s> is missing", name)
	}
}

func (r *xmlReader) leave() { r.refuseElement(r.tag()) }

// text reads to the end of the present element.
func (r *xmlReader) text() string {
	text, opened := r.next()
	r.refuseElement(opened)
	return text
}

func (r *xmlReader) refuseElement(opened string) {
	if r.err == nil && opened != "" {
		r.err = fmt.Errorf("<%s> is out of place", opened)
	}
}
