package sqlitefile

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Report says what an import chose, and what it could not carry over.
type Report struct {
	Entities []Created `json:"entities"`
	// Zone is the one that times without an offset were taken to be in, if there were any.
	Zone    string     `json:"zone,omitempty"`
	LeftOut []Omission `json:"leftOut,omitempty"`
}

// Created describes the entity of a table.
type Created struct {
	Name    string         `json:"name"`
	Table   string         `json:"table"`
	Rows    int            `json:"rows"`
	Fields  []browse.Field `json:"fields"`
	Indexes []string       `json:"indexes,omitempty"`
	Notes   []string       `json:"notes,omitempty"`
}

// Omission is a part of the database that the store does not have.
type Omission struct {
	// Table is the one that it belongs to, if any.
	Table string `json:"table,omitempty"`
	What  string `json:"what"`
	Why   string `json:"why"`
}

func (p *plan) leaveOut(t *table, what, why string) {
	p.leftOut = append(p.leftOut, Omission{Table: t.name, What: what, Why: why})
}

func (p *plan) listTriggers(t *table) {
	for _, name := range t.triggers {
		p.leaveOut(t, "trigger "+name, "kvmap runs no triggers: use OnWrite, or the tags created and updated")
	}
}

// listUnsupported lists the parts of a table that kvmap has nothing for.
func (p *plan) listUnsupported(t *table) {
	p.listTriggers(t)
	for _, check := range t.checks {
		p.leaveOut(t, fmt.Sprintf("CHECK (%s)", check), "kvmap stores no checks: put them in a Validate method")
	}
	if t.hasConflictClause {
		p.leaveOut(t, "ON CONFLICT", "a write that breaks a constraint always fails")
	}
	for _, c := range t.columns {
		if c.hasDefault {
			p.leaveOut(t, "DEFAULT of "+c.name, "kvmap has no defaults: a field that a write leaves out is zero")
		}
		if c.generated {
			p.leaveOut(t, "the expression of "+c.name, "a generated column is a plain field, with the values that it has now")
		}
		for _, collation := range t.collationsOf(c) {
			if collation != binary && collation != noCase {
				p.leaveOut(t, "COLLATE "+collation+" of "+c.name, "kvmap compares text exactly, or with fold")
			}
		}
	}
	for _, fk := range t.foreignKeys {
		if fk.onUpdate != "NO ACTION" && fk.onUpdate != "RESTRICT" {
			p.leaveOut(t, "ON UPDATE of "+columnNames(fk.columns), "a record's key never changes")
		}
	}
}

// Report describes the import, once Read has succeeded.
func (s *Source) Report() Report {
	r := Report{LeftOut: s.plan.leftOut}
	for _, t := range s.plan.tables {
		created := Created{Name: t.entity.Name, Table: t.name, Rows: t.rows, Fields: browse.Describe(t.entity), Notes: t.notes}
		for _, x := range t.entity.Indexes {
			if x.Unique {
				created.Indexes = append(created.Indexes, "unique "+x.Name())
			} else {
				created.Indexes = append(created.Indexes, "index "+x.Name())
			}
		}
		r.Entities = append(r.Entities, created)
	}
	if slices.ContainsFunc(s.plan.tables, (*table).hasZonelessTimes) {
		r.Zone = s.plan.zone.String()
	}
	return r
}

func (t *table) hasZonelessTimes() bool {
	return slices.ContainsFunc(t.columns, func(c *column) bool { return c.kind == shape.Time && c.survey.zoneless })
}

// Print writes the report for a person.
func (r Report) Print(w io.Writer) error {
	var lines []string
	for _, e := range r.Entities {
		lines = append(lines, e.lines()...)
	}
	if r.Zone != "" {
		lines = append(lines, "times without an offset are taken as "+r.Zone+": --zone names another zone", "")
	}
	lines = append(lines, omissionLines(r.LeftOut)...)
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, strings.TrimRight(terminal.Escape(line, ""), " ")); err != nil {
			return err
		}
	}
	return nil
}

func (e Created) lines() []string {
	title := e.Name + ": " + rowCount(e.Rows)
	if e.Table != e.Name {
		title += fmt.Sprintf(" of the table %q", e.Table)
	}
	lines := []string{title}
	var nameWidth, typeWidth int
	for _, f := range e.Fields {
		nameWidth = max(nameWidth, len(f.Name))
		typeWidth = max(typeWidth, len(f.Type))
	}
	for _, f := range e.Fields {
		lines = append(lines, fmt.Sprintf("  %-*s  %-*s  %s", nameWidth, f.Name, typeWidth, f.Type, strings.Join(f.Tags, ",")))
	}
	for _, x := range e.Indexes {
		_, name, _ := strings.Cut(x, " ")
		if !slices.ContainsFunc(e.Fields, func(f browse.Field) bool { return f.Name == name }) { // else it is among the tags
			lines = append(lines, "  "+x)
		}
	}
	for _, note := range e.Notes {
		lines = append(lines, "  note: "+note)
	}
	return append(lines, "")
}

// omissionLines gives each reason once, and below it a line for each table.
func omissionLines(omissions []Omission) []string {
	if len(omissions) == 0 {
		return nil
	}
	var reasons []string
	groups := map[string][]Omission{}
	for _, o := range omissions {
		if groups[o.Why] == nil {
			reasons = append(reasons, o.Why)
		}
		groups[o.Why] = append(groups[o.Why], o)
	}
	lines := []string{"not carried over:"}
	for _, why := range reasons {
		lines = append(lines, "  "+why)
		previous := ""
		for _, o := range groups[why] {
			switch o.Table {
			case "":
				lines = append(lines, "    "+o.What)
			case previous:
				lines[len(lines)-1] += "; " + o.What
			default:
				lines = append(lines, "    "+o.Table+": "+o.What)
			}
			previous = o.Table
		}
	}
	return append(lines, "")
}
