package query

import (
	"github.com/kvmap/kvmap/internal/format/doc"
)

// matcher tests documents. It reads only the fields that it needs.
type matcher struct{ scratch []byte }

func (m *matcher) all(tests []test, document []byte) (bool, error) {
	for i := range tests {
		if holds, err := m.holds(&tests[i], document); !holds || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (m *matcher) holds(t *test, document []byte) (holds bool, err error) {
	switch {
	case t.op == In && !t.path.Many:
		m.scratch, err = t.path.AppendTuple(m.scratch[:0], document)
		return t.spans.contain(m.scratch), err
	case t.op == In:
		return m.anyElement(t, document)
	case t.op == Or:
		for i := 0; i < len(t.inner) && !holds && err == nil; i++ {
			holds, err = m.holds(&t.inner[i], document)
		}
		return holds, err
	}
	holds, err = m.all(t.inner, document)
	return holds != (t.op == Not), err
}

func (m *matcher) anyElement(t *test, document []byte) (holds bool, err error) {
	err = t.path.Each(document, func(element []byte) (err error) {
		if !holds {
			m.scratch, err = doc.AppendTuple(m.scratch[:0], t.path.Type, element)
			holds = t.spans.contain(m.scratch)
		}
		return err
	})
	return holds, err
}
