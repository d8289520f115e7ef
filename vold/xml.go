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

// xmlFormat is the XML that VolD's Java library, XStream, writes for VolD's types.
var xmlFormat = format{
	contentType:     []string{"application/xml; charset=utf-8"},
	writeEntries:    writeXMLEntries,
	writeFailure:    writeXMLFailure,
	acknowledgement: emptyMap,
}

const emptyMap = "<map/>\n"

func writeXMLEntries(w *bufio.Writer, entries []Entry) {
	if len(entries) == 0 {
		_, _ = w.WriteString(emptyMap)
		return
	}
	_, _ = w.WriteString("<map>")
	for _, e := range entries {
		writeXMLText(w, "<entry><de.zib.vold.common.Key><scope>", e.Scope, "</scope>")
		writeXMLText(w, "<keyname>", e.Name, "</keyname>")
		writeXMLText(w, "<type>", e.Type, "</type></de.zib.vold.common.Key><set>")
		for _, v := range e.Values {
			writeXMLText(w, "<string>", v, "</string>")
		}
		_, _ = w.WriteString("</set></entry>")
	}
	_, _ = w.WriteString("</map>\n")
}

func writeXMLFailure(w *bufio.Writer, e *Error) {
	writeXMLText(w, "<map><entry><string>", e.Key, "</string>")
	writeXMLText(w, "<string>ERROR: ", e.Message, "</string></entry></map>\n")
}

// writeXMLText writes text, escaped, between two pieces of markup.
func writeXMLText(w *bufio.Writer, before, text, after string) {
	_, _ = w.WriteString(before)
	if isXMLSafeASCII(text) {
		_, _ = w.WriteString(text)
	} else {
		for chunk := range textChunks(text) {
			_ = xml.EscapeText(w, []byte(chunk))
		}
	}
	_, _ = w.WriteString(after)
}

// isXMLSafeASCII reports whether text is printable ASCII that XML need not escape.
// Most text is, and is written without a copy.
func isXMLSafeASCII(text string) bool {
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
		if err := q.addQueryForm(key, values...); err != nil {
			return err
		}
	}
	r.leave() // the outermost element
	r.leave() // the document, whose end sets r.err to io.EOF
	if !errors.Is(r.err, io.EOF) {
		return fmt.Errorf("the body is not VolD's XML (JSON needs the header Content-Type: %s): %w", jsonType, r.err)
	}
	return nil
}

var characterReference = regexp.MustCompile(`&#(?:x([0-9A-Fa-f]+)|([0-9]+));`)

// checkReferences refuses character references to surrogates, which encoding/xml
// would silently replace with U+FFFD.
func checkReferences(body []byte) error {
	rest := body
	for {
		match := characterReference.FindSubmatchIndex(rest)
		if match == nil {
			return nil
		}
		digits := match[2:4] // the bounds of the hexadecimal group
		base := 16
		if digits[0] < 0 {
			digits = match[4:6] // those of the decimal group
			base = 10
		}
		code, _ := strconv.ParseInt(string(rest[digits[0]:digits[1]]), base, 32) // the decoder refuses one that is too large
		if utf16.IsSurrogate(rune(code)) {
			return fmt.Errorf("%U is half of a surrogate pair, not a character", code)
		}
		rest = rest[match[1]:]
	}
}

// xmlReader reads a document of a known shape. Unlike xml.Unmarshal it skips
// nothing, so no key or value is silently dropped. It keeps its first error, as a
// bufio.Scanner does, and reads no further after it.
type xmlReader struct {
	decoder *xml.Decoder
	err     error
}

// entry reads the rest of an <entry>: a key and its list of values.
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

// tag is like next, but allows only white space before the tag.
func (r *xmlReader) tag() (opened string) {
	text, opened := r.next()
	text = strings.Trim(text, " \t\r\n\uFEFF")
	if text != "" {
		r.err = fmt.Errorf("the text %q is outside a <string>", truncate(text, 40))
	}
	return opened
}

// more enters the next child, which must have the given name. It returns false if
// the current element ends instead, or after an error.
func (r *xmlReader) more(name string) bool {
	opened := r.tag()
	if r.err == nil && opened != "" && opened != name {
		r.err = fmt.Errorf("it has <%s> in place of <%s>", opened, name)
	}
	return r.err == nil && opened != ""
}

// enter is like more, but the child must be there.
func (r *xmlReader) enter(name string) {
	if !r.more(name) && (r.err == nil || errors.Is(r.err, io.EOF)) {
		r.err = fmt.Errorf("<%s> is missing", name)
	}
}

// leave reads the end of the current element, which must have nothing more in it.
func (r *xmlReader) leave() { r.refuseElement(r.tag()) }

// text reads the rest of the current element, which must have no children.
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
