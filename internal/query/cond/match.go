package cond

import (
	"github.com/kvmap/kvmap/internal/format/doc"
)

// Matcher evaluates predicates on documents. It reads only the fields that they name.
type Matcher struct {
	// value is the buffer for the tuple of the field being tested.
	value []byte
}

// BufferSize returns how many bytes the matcher keeps between calls.
func (m *Matcher) BufferSize() int { return cap(m.value) }

// MatchesAll reports whether every predicate holds for a document.
func (m *Matcher) MatchesAll(predicates []Predicate, document []byte) (bool, error) {
	for i := range predicates {
		holds, err := m.matches(&predicates[i], document)
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (m *Matcher) matchesAny(predicates []Predicate, document []byte) (bool, error) {
	for i := range predicates {
		holds, err := m.matches(&predicates[i], document)
		if err != nil {
			return false, err
		}
		if holds {
			return true, nil
		}
	}
	return false, nil
}

func (m *Matcher) matches(pr *Predicate, document []byte) (holds bool, err error) {
	switch {
	case pr.isSingleValued():
		m.value, err = pr.Path.AppendTuple(m.value[:0], document)
		if err != nil {
			return false, err
		}
		return pr.Spans.Contains(m.value), nil
	case pr.Op == In && pr.Path.Form == doc.Words:
		return m.matchesAWord(pr, document)
	case pr.Op == In:
		return m.matchesAnElement(pr, document)
	case pr.Op == Or:
		return m.matchesAny(pr.Operands, document)
	case pr.Op == And:
		return m.MatchesAll(pr.Operands, document)
	}
	holds, err = m.MatchesAll(pr.Operands, document)
	if err != nil {
		return false, err
	}
	return !holds, nil
}

func (m *Matcher) matchesAnElement(leaf *Predicate, document []byte) (bool, error) {
	found := false
	err := leaf.Path.Each(document, func(element []byte) (err error) {
		if found {
			return nil
		}
		m.value, err = leaf.Path.AppendValue(m.value[:0], element)
		if err != nil {
			return err
		}
		found = leaf.Spans.Contains(m.value)
		return nil
	})
	if err != nil {
		return false, err
	}
	return found, nil
}
