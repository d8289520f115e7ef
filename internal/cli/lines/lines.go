// Package lines turns documents into lines of text on several cores, and writes them in
// order. It holds a few batches at a time, however many documents there are.
package lines

import (
	"cmp"
	"io"
	"runtime"

	"github.com/kvmap/kvmap/internal/engine/untyped"
)

const (
	// batchBytes is how much of the documents one goroutine takes.
	batchBytes = 128 << 10
	// maxBatches bounds those under way. One reader cannot keep more of them busy.
	maxBatches = 8
)

// Format appends a document's line, with its end. Several goroutines call it at once.
type Format func(dst []byte, d untyped.Document) ([]byte, error)

// Writer writes the lines of the documents that are added to it. Each write holds whole lines.
type Writer struct {
	to     io.Writer
	format Format
	// batches is a ring, in which the one at filling has not been started.
	batches []batch
	filling int
	// last is the outcome of the batch that was started last, or nil.
	last *outcome
}

type batch struct {
	documents []untyped.Document
	copies    []byte
	text      []byte
	// outcome is nil unless the batch has been started.
	outcome *outcome
}

// outcome has the first error of a batch and all before it, once done is closed.
type outcome struct {
	done chan struct{}
	err  error
}

func (o *outcome) wait() error {
	if o == nil {
		return nil
	}
	<-o.done
	return o.err
}

// NewWriter returns a Writer, which the caller must Flush.
func NewWriter(to io.Writer, format Format) *Writer {
	return &Writer{to: to, format: format, batches: make([]batch, min(2*runtime.GOMAXPROCS(0), maxBatches))}
}

// Add copies a document. Its error is about an earlier one, and ends the writing.
func (w *Writer) Add(d untyped.Document) error {
	b := &w.batches[w.filling]
	if b.outcome != nil {
		if err := b.outcome.wait(); err != nil {
			return err
		}
		*b = batch{documents: b.documents[:0], copies: b.copies[:0], text: b.text[:0]}
	}
	d.Key = b.keep(d.Key)
	d.Value = b.keep(d.Value)
	b.documents = append(b.documents, d)
	if len(b.copies) >= batchBytes {
		w.start(b)
	}
	return nil
}

func (b *batch) keep(data []byte) []byte {
	start := len(b.copies)
	b.copies = append(b.copies, data...)
	return b.copies[start:]
}

// Flush writes what is left, and returns the first error.
func (w *Writer) Flush() error {
	if b := &w.batches[w.filling]; b.outcome == nil && len(b.documents) > 0 {
		w.start(b)
	}
	return w.last.wait()
}

func (w *Writer) start(b *batch) {
	previous := w.last
	own := &outcome{done: make(chan struct{})}
	b.outcome = own
	w.last = own
	w.filling = (w.filling + 1) % len(w.batches)
	go func() {
		defer close(own.done)
		own.err = w.write(b, previous)
	}()
}

// write formats a batch, and writes it after the previous one, up to the first document that fails.
func (w *Writer) write(b *batch, previous *outcome) error {
	formatErr := b.format(w.format)
	if err := previous.wait(); err != nil {
		return err
	}
	_, err := w.to.Write(b.text)
	return cmp.Or(formatErr, err)
}

func (b *batch) format(format Format) error {
	text := b.text
	defer func() { b.text = text }()
	for _, d := range b.documents {
		longer, err := format(text, d)
		if err != nil {
			return err
		}
		text = longer
	}
	return nil
}
