package vold

import (
	"bufio"
	"iter"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const jsonType = "application/json"

// format writes the bodies of replies. A writer keeps its first error, which can
// only be that the client has gone.
type format struct {
	contentType []string
	entries     func(*bufio.Writer, []Entry)
	failure     func(*bufio.Writer, *Error)
	// done is the reply to a write.
	done string
}

// replyFormat goes by Accept, or by the request's own type if that prefers neither.
func replyFormat(r *http.Request) *format {
	var forJSON, forXML float64
	for _, header := range r.Header["Accept"] {
		for accepted := range strings.SplitSeq(header, ",") {
			if !strings.ContainsAny(accepted, "jJxX") { // spares parsing */*
				continue
			}
			switch kind, weight := mediaType(accepted); kind {
			case jsonType:
				forJSON = max(forJSON, weight)
			case "application/xml", "text/xml":
				forXML = max(forXML, weight)
			}
		}
	}
	if forJSON > forXML || forJSON == forXML && sendsJSON(r) {
		return &jsonFormat
	}
	return &xmlFormat
}

func sendsJSON(r *http.Request) bool {
	header := r.Header["Content-Type"]
	if len(header) == 0 {
		return false
	}
	kind, _ := mediaType(header[0])
	return kind == jsonType
}

// mediaType returns "" for text that names none.
func mediaType(text string) (kind string, weight float64) {
	kind, parameters, _ := mime.ParseMediaType(text)
	if weight, err := strconv.ParseFloat(parameters["q"], 64); err == nil {
		return kind, weight
	}
	return kind, 1
}

// pieces cuts text between characters, so that the copy which escaping takes is
// small for as long as a client keeps its reply waiting.
func pieces(text string) iter.Seq[string] {
	const size = 4096
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			end := min(size, len(rest))
			for end < len(rest) && !utf8.RuneStart(rest[end]) {
				end++
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

var (
	noSniff = []string{"nosniff"}
	noStore = []string{"no-store"}
	buffers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}
)

func (f *format) send(w http.ResponseWriter, status int, body func(*bufio.Writer)) {
	header := w.Header()
	header["Content-Type"] = f.contentType
	header["X-Content-Type-Options"] = noSniff
	header["Cache-Control"] = noStore
	w.WriteHeader(status)
	buffer := buffers.Get().(*bufio.Writer)
	buffer.Reset(w)
	body(buffer)
	_ = buffer.Flush()
	buffer.Reset(nil)
	buffers.Put(buffer)
}
