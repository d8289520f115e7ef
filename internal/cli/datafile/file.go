// Package datafile is the source of an import for the files that people have: CSV, TSV,
// JSON and JSON Lines, gzipped or not, for a new entity or an existing one.
package datafile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tinylib/msgp/msgp"
	"golang.org/x/sync/errgroup"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// File is a [dump.Source]. It reads its content several times, and keeps none of it.
type File struct {
	// Created describes the new entity, once the file has been read.
	Created *infer.Report
	// Remarks says what was left out of the file.
	Remarks []string

	settings
	content *io.SectionReader
	gzipped bool
	input   jsondoc.Input
	// addedKey is the name and the zero of a key that the records lack, in msgpack.
	addedKey []byte
	scratch  []byte
}

// Open looks at the beginning of a file. Its name suggests a format, and input says how
// to read values.
func Open(name string, content *io.SectionReader, flags Flags, input jsondoc.Input) (*File, error) {
	checked, err := flags.check(input)
	if err != nil {
		return nil, err
	}
	f := &File{settings: checked, content: content, gzipped: isGzip(content), input: input}
	if err := f.chooseFormat(name); err != nil {
		return nil, err
	}
	return f, flags.checkFormat(f.Format)
}

// Place implements [dump.Source].
func (*File) Place(_ string, row int) string { return fmt.Sprint("line ", row) }

// Read implements [dump.Source].
func (f *File) Read(ctx context.Context, sink *dump.Sink) (digest string, err error) {
	if f.Infer.Entity == "" && isTable(f.Format) {
		return "", dump.ErrNoEntity
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		digest, err = f.digest(ctx)
		return err
	})
	both.Go(func() error {
		if isTable(f.Format) {
			return f.readTable(ctx, sink)
		}
		return f.readJSON(ctx, sink)
	})
	err = both.Wait()
	return digest, err
}

// digest covers the content, and the settings that decide its records.
func (f *File) digest(ctx context.Context) (string, error) {
	hash := sha256.New()
	hash.Write(dump.DigestPrefix(f.Infer.Entity, &f.input))
	if f.Create || isTable(f.Format) || f.Custom {
		covered := f.settings
		covered.Format = "" // the same bytes may come through a pipe, which has no name
		if err := json.NewEncoder(hash).Encode(covered); err != nil {
			return "", err
		}
	}
	const step = 4 << 20
	content := io.NewSectionReader(f.content, 0, f.content.Size())
	for ctx.Err() == nil {
		_, err := io.CopyN(hash, content, step)
		if errors.Is(err, io.EOF) {
			return hex.EncodeToString(hash.Sum(nil)), nil
		}
		if err != nil {
			return "", err
		}
	}
	return "", ctx.Err()
}

func (f *File) remarkf(format string, args ...any) {
	f.Remarks = append(f.Remarks, fmt.Sprintf(format, args...))
}

// create plans the entity for a survey, and makes it the one that the sink takes records for.
func (f *File) create(ctx context.Context, sink *dump.Sink, survey *infer.Survey) (*infer.Plan, error) {
	plan, err := survey.Plan()
	if err != nil {
		return nil, err
	}
	if err := sink.Create(ctx, plan.Entity); err != nil {
		return nil, err
	}
	f.Created = &plan.Report
	if key := plan.Entity.Key; plan.Entity.Auto && plan.Record.Field(key) == nil {
		f.addedKey = msgp.AppendInt(msgp.AppendString(nil, key), 0)
	}
	_, err = sink.Begin(plan.Entity.Name)
	return plan, err
}

// add gives the sink a record. An added key goes first, as in the entity, so that readers find it at once.
func (f *File) add(sink *dump.Sink, document []byte, line int) error {
	if f.addedKey == nil {
		return sink.Add(document, line)
	}
	n, fields, err := doc.MapHeader(document)
	if err != nil {
		return err
	}
	f.scratch = msgp.AppendMapHeader(f.scratch[:0], uint32(n+1))
	f.scratch = append(f.scratch, f.addedKey...)
	f.scratch = append(f.scratch, fields...)
	return sink.Add(f.scratch, line)
}
