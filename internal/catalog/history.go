package catalog

import (
	"cmp"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// This file has the rules for the tags that record a record's history: created, updated and changes.

// NeedsHistoryFormat reports whether a program that reads only the earlier formats would
// write records without setting their times, or without logging the change.
func (e *Entity) NeedsHistoryFormat() bool {
	return e.Created != "" || e.Updated != "" || e.Changes != 0
}

// ChangesTag returns the entity's changes tag as a struct would have it, or "" if it has none.
func (e *Entity) ChangesTag() string {
	if e.Changes == 0 {
		return ""
	}
	text := e.Changes.String()
	if e.Changes%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if e.Changes%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return "changes=" + text
}

func (e *Entity) historyTags() (tags []Tag) {
	if e.Created != "" {
		tags = append(tags, Tag{Text: "created", Field: e.Created})
	}
	if e.Updated != "" {
		tags = append(tags, Tag{Text: "updated", Field: e.Updated})
	}
	if e.Changes != 0 {
		tags = append(tags, Tag{Text: "changes", Field: entityField})
	}
	return tags
}

// mergeHistory adds the tags that the entry lacks. The longest retention that any program
// declares applies, since a shorter one would take changes from that program's watchers.
func (m *merger) mergeHistory() error {
	e := m.result.Entity
	if m.declared.Changes > e.Changes {
		e.Changes = m.declared.Changes
		m.result.Changed = true
	}
	if err := m.mergeTimestamp("created", &e.Created, m.declared.Created); err != nil {
		return err
	}
	if err := m.mergeTimestamp("updated", &e.Updated, m.declared.Updated); err != nil {
		return err
	}
	if field := e.timestampWithTwoRoles(); field != "" {
		return incompatible(field, "the store has it with another of the tags created, updated and expires: "+
			"restore that, or change it with a migration")
	}
	return nil
}

func (m *merger) mergeTimestamp(name string, stored *string, declared string) error {
	if declared == "" || declared == *stored {
		return nil
	}
	if *stored != "" {
		return incompatible(declared, "the stored %s field is %s: restore it, or change it with a migration", name, *stored)
	}
	*stored = declared
	m.result.Changed = true
	return nil
}

// timestampWithTwoRoles returns a created or updated field that is also the other, the expiry
// or a part of the key, or "" if there is none.
func (e *Entity) timestampWithTwoRoles() string {
	if e.Created == e.Updated {
		return e.Created
	}
	for _, field := range []string{e.Created, e.Updated} {
		if field != "" && (field == e.Expires || isWithin(field, e.Key)) {
			return field
		}
	}
	return ""
}

func (e *Entity) checkHistory() error {
	if e.Changes != 0 && (e.Changes < tag.MinRetention || e.Changes > tag.MaxRetention) {
		return errs.New(errs.ErrInvalid, "changes cannot be kept for %s", e.Changes)
	}
	if field := e.timestampWithTwoRoles(); field != "" {
		return errs.InField(field, errs.New(errs.ErrInvalid, "a created or updated field can have no other role"))
	}
	isOneTime := func(p *doc.Path) bool { return !p.Many && p.Type.Kind == shape.Time }
	return cmp.Or(e.checkRole(e.Created, "a created time", isOneTime), e.checkRole(e.Updated, "an updated time", isOneTime))
}
