package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/kvmap/kvmap/internal/cli/dump"
)

// head returns up to size bytes from the start. Whoever reads on meets any error again.
func head(r io.Reader, size int) []byte {
	text, _ := bufio.NewReaderSize(r, size).Peek(size)
	return text
}

func isGzip(content io.ReaderAt) bool {
	const magic = "\x1f\x8b"
	return string(head(io.NewSectionReader(content, 0, int64(len(magic))), len(magic))) == magic
}

// uncompressed returns the content from its start.
func (f *File) uncompressed() io.Reader {
	raw := io.NewSectionReader(f.content, 0, f.content.Size())
	if !f.gzipped {
		return raw
	}
	g := new(gunzipper)
	g.err = g.reader.Reset(raw)
	return g
}

// gunzipper names the cause of a gzip reader's errors.
type gunzipper struct {
	reader gzip.Reader
	err    error
}

func (g *gunzipper) Read(p []byte) (n int, _ error) {
	if g.err == nil {
		n, g.err = g.reader.Read(p)
	}
	if g.err != nil && !errors.Is(g.err, io.EOF) {
		return n, invalid("the gzip file is damaged or cut short: %v", g.err)
	}
	return n, g.err
}

// text returns the content from its start, in UTF-8.
func (f *File) text() io.Reader {
	r := f.uncompressed()
	if encoding, err := htmlindex.Get(f.Encoding); err == nil && f.Encoding != "utf-8" {
		r = encoding.NewDecoder().Reader(r)
	}
	return dump.AsUTF8(r)
}

// otherFormats has the files that are often mistaken for input, by what they have at an offset.
var otherFormats = []struct {
	offset        int
	magic, advice string
}{
	{0, "SQLite format 3\x00", "this is an SQLite database: give its path, uncompressed"},
	{16, "\xed\xda\x0c\xed", "this is a bbolt file: move a kvmap store with kvmap copy, and another program's as docs/moving.md shows"},
	{0, "PK\x03\x04", "this is a workbook or a ZIP archive: save the sheet as CSV, or unpack the archive"},
	{0, "\xd0\xcf\x11\xe0", "this is an Excel workbook: save the sheet as CSV"},
}

var extensions = map[string]string{
	".csv": formatCSV, ".tsv": formatTSV, ".tab": formatTSV, ".json": formatJSON, ".jsonl": formatLines, ".ndjson": formatLines,
}

// chooseFormat goes by the flag, or else the file's name, or else its first character.
func (f *File) chooseFormat(name string) error {
	const enough = 4096
	start := head(f.uncompressed(), enough)
	for _, other := range otherFormats {
		if bytes.HasPrefix(start[min(other.offset, len(start)):], []byte(other.magic)) {
			return invalid("%s", other.advice)
		}
	}
	if f.Format == "" {
		f.Format = extensions[filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
	}
	if f.Format != "" {
		return nil
	}
	f.Format = formatCSV
	if start = bytes.TrimSpace(head(f.text(), enough)); len(start) == 0 || start[0] == '{' || start[0] == '[' {
		f.Format = formatJSON
	}
	return nil
}
