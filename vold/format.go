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

// format is one way to write replies, XML or JSON. Its functions ignore errors in
// writing, which can only mean that the client has gone.
type format struct {
	contentType  []string
	writeEntries func(*bufio.Writer, []Entry)
	writeFailure func(*bufio.Writer, *Error)
	// acknowledgement is the body of the reply to a successful write.
	acknowledgement string
}

// replyFormat returns the format that the Accept header prefers. If it prefers
// neither, the reply is JSON for a JSON request and XML for any other.
func replyFormat(r *http.Request) *format {
	var forJSON, forXML float64
	for _, header := range r.Header["Accept"] {
		for accepted := range strings.SplitSeq(header, ",") {
			if !strings.ContainsAny(accepted, "jJxX") { // skips */* without the cost of parsing it
				continue
			}
			kind, weight := mediaType(accepted)
			switch kind {
			case jsonType:
				forJSON = max(forJSON, weight)
			case "application/xml", "text/xml":
				forXML = max(forXML, weight)
			}
		}
	}
	if forJSON > forXML || (forJSON == forXML && sendsJSON(r)) {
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

// mediaType parses one element of an Accept or Content-Type header. The kind is ""
// if there is none, and the weight is the q parameter.
func mediaType(text string) (kind string, weight float64) {
	kind, parameters, _ := mime.ParseMediaType(text)
	weight, err := strconv.ParseFloat(parameters["q"], 64)
	if err != nil {
		return kind, 1
	}
	return kind, weight
}

// textChunks cuts text between characters into chunks of about 4 KiB. Escaping
// copies its input, and a slow client keeps that copy alive, so it should be small.
func textChunks(text string) iter.Seq[string] {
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

// All replies share these, to save allocations.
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
