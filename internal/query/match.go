package query

import (
	"github.com/kvmap/kvmap/internal/format/doc"
)

// matcher evaluates predicates on documents. It reads only the fields that they name.
type matcher struct {
	// value is the buffer for the tuple of the field being tested.
	value []byte
}

func (m *matcher) matchesAll(predicates []predicate, document []byte) (bool, error) {
	for i := range predicates {
		holds, err := m.matches(&predicates[i], document)
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (m *matcher) matchesAny(predicates []predicate, document []byte) (bool, error) {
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

func (m *matcher) matches(pr *predicate, document []byte) (holds bool, err error) {
	switch {
	case pr.isSingleValued():
		m.value, err = pr.path.AppendTuple(m.value[:0], document)
		if err != nil {
			return false, err
		}
		return pr.spans.contains(m.value), nil
	case pr.op == In:
		return m.matchesAnElement(pr, document)
	case pr.op == Or:
		return m.matchesAny(pr.operands, document)
	case pr.op == And:
		return m.matchesAll(pr.operands, document)
	}
	holds, err = m.matchesAll(pr.operands, document)
	if err != nil {
		return false, err
	}
	return !holds, nil
}

func (m *matcher) matchesAnElement(leaf *predicate, document []byte) (bool, error) {
	found := false
	err := leaf.path.Each(document, func(element []byte) (err error) {
		if found {
			return nil
		}
		m.value, err = doc.AppendTuple(m.value[:0], leaf.path.Type, element)
		if err != nil {
			return err
		}
		found = leaf.spans.contains(m.value)
		return nil
	})
	if err != nil {
		return false, err
	}
	return found, nil
}
