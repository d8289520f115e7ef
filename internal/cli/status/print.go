package status

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/format/crypt"
)

// section is a table with a title.
type section struct {
	title  string
	header []string
	rows   [][]string
}

// Print writes the status for people to read.
func (s *Status) Print(to io.Writer) error {
	for i, part := range []section{s.stepSection(), s.workSection(), s.lockSection(), s.keySection()} {
		if i > 0 {
			part.title = "\n" + part.title
		}
		if err := part.print(to); err != nil {
			return err
		}
	}
	return nil
}

func (s section) print(to io.Writer) error {
	if len(s.rows) == 0 {
		_, err := fmt.Fprintf(to, "%s: none\n", s.title)
		return err
	}
	if _, err := fmt.Fprintf(to, "%s:\n", s.title); err != nil {
		return err
	}
	table := terminal.NewTable(to)
	for _, row := range append([][]string{s.header}, s.rows...) {
		if err := table.Row(row...); err != nil {
			return err
		}
	}
	return table.Flush()
}

func (s *Status) stepSection() section {
	steps := section{title: "migration steps", header: []string{"STEP", "NAME", "STATE"}}
	for _, step := range s.Steps {
		steps.rows = append(steps.rows, []string{strconv.Itoa(step.Number), step.Name, "applied " + step.At.Format(time.RFC3339)})
	}
	half := s.HalfDone
	if half == nil {
		return steps
	}
	var parts []string
	for _, helper := range half.Done {
		parts = append(parts, "finished "+helper)
	}
	if half.Helper != "" {
		parts = append(parts, fmt.Sprintf("%s in %s, with %d converted", half.Phase, half.Helper, half.Converted))
	}
	number := strconv.Itoa(len(s.Steps) + 1)
	if half.Name == "" { // Register's conversion is no step
		number = "-"
	}
	steps.rows = append(steps.rows, []string{number, half.Name, "half done: " + strings.Join(parts, "; ")})
	return steps
}

func (s *Status) workSection() section {
	work := section{title: "unfinished work", header: []string{"KIND", "DETAIL"}}
	for _, w := range s.Unfinished {
		work.rows = append(work.rows, []string{w.Kind, w.Message})
	}
	return work
}

func (s *Status) lockSection() section {
	locks := section{title: "held locks", header: []string{"LOCK", "HOLDER", "TOKEN", "LEASE", "RENEWED", "STATE"}}
	for _, l := range s.Locks {
		lease := time.Duration(l.LeaseSeconds * float64(time.Second))
		locks.rows = append(locks.rows,
			[]string{l.Name, l.Holder, strconv.FormatInt(l.Token, 10), lease.String(), l.Renewed.Format(time.RFC3339), l.State()})
	}
	return locks
}

// State says in words whether the lock has expired.
func (l Lock) State() string {
	if l.Expired {
		return "expired"
	}
	return "within its lease"
}

func (s *Status) keySection() section {
	keys := section{title: "encryption keys", header: []string{"ENTITY", "WRITES WITH", "NEEDS", "RETIRED"}}
	for _, e := range s.Encryption {
		keys.rows = append(keys.rows, []string{e.Entity, e.Write.String(), joinIDs(e.Needed), joinIDs(e.Retired)})
	}
	return keys
}

func joinIDs(ids []crypt.KeyID) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return strings.Join(texts, ", ")
}
