package lines_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/lines"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// many is enough documents to go round the batches several times.
const many = 50_000

var errFormat = errors.New("no line for it")

// writeNumbers adds documents from one reused buffer, of which the one numbered bad fails. It returns how many it added.
func writeNumbers(to io.Writer, bad int) (int, error) {
	w := lines.NewWriter(to, func(dst []byte, d untyped.Document) ([]byte, error) {
		if string(d.Key) == fmt.Sprint(bad) {
			return nil, errFormat
		}
		return append(dst, d.Value...), nil
	})
	var d untyped.Document
	for i := range many {
		d.Key = fmt.Append(d.Key[:0], i)
		d.Value = appendLine(d.Value[:0], i)
		if w.Add(d) != nil {
			return i, w.Flush()
		}
	}
	return many, w.Flush()
}

func appendLine(dst []byte, i int) []byte { return fmt.Appendf(dst, "%80d\n", i) }

func firstLines(n int) (text []byte) {
	for i := range n {
		text = appendLine(text, i)
	}
	return text
}

func TestLinesKeepTheirOrder(t *testing.T) {
	var out bytes.Buffer
	if _, err := writeNumbers(&out, -1); err != nil || !bytes.Equal(out.Bytes(), firstLines(many)) {
		t.Fatalf("wrote %d bytes, %v", out.Len(), err)
	}
}

func TestWritingEndsAtTheFirstDocumentThatFails(t *testing.T) {
	const bad = 5000
	var out bytes.Buffer
	added, err := writeNumbers(&out, bad)
	if !errors.Is(err, errFormat) || added == many || !bytes.Equal(out.Bytes(), firstLines(bad)) {
		t.Fatalf("added %d, wrote %d bytes, %v", added, out.Len(), err)
	}
}

func TestAClosedOutputStopsTheReader(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	if added, err := writeNumbers(w, -1); !errors.Is(err, io.ErrClosedPipe) || added == many {
		t.Fatalf("added %d, %v", added, err)
	}
}
