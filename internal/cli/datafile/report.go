package datafile

import (
	"fmt"
	"io"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/cli/terminal"
)

// PrintChoices shows what was left out of the file, and the types and key of a new entity.
func (f *File) PrintChoices(w io.Writer) error {
	for _, remark := range f.Remarks {
		if _, err := fmt.Fprintln(w, remark); err != nil {
			return err
		}
	}
	r := f.Created
	if r == nil {
		return nil
	}
	if _, err := fmt.Fprintf(w, "created %s, with the key %s: %s\n", r.Entity, r.Key, r.KeyReason); err != nil {
		return err
	}
	table := terminal.NewTable(w)
	if err := table.Row("FIELD", "TYPE", "NOTES"); err != nil {
		return err
	}
	for _, field := range r.Fields {
		if err := table.Row(field.Name, field.Type, notes(r, field)); err != nil {
			return err
		}
	}
	return table.Flush()
}

func notes(r *infer.Report, f infer.FieldReport) string {
	var notes []string
	if f.Name == r.Key {
		notes = append(notes, "key")
	}
	if f.Name == r.Key && r.Auto {
		notes = append(notes, "auto")
	}
	if f.Column != "" {
		notes = append(notes, fmt.Sprintf("from %q", f.Column))
	}
	if f.Note != "" {
		notes = append(notes, f.Note)
	}
	return strings.Join(notes, ", ")
}
