package sqlitefile

import (
	"bytes"
	"context"
	"math"
	"strings"
	"time"
	"unicode"
)

// survey is what one pass over a column has found of its values.
type survey struct {
	nulls, integers, reals, texts, blobs int
	// nonBooleans counts the integers but 0 and 1, and inexact those that a float64 may not hold.
	nonBooleans, inexact int
	infinities           int
	// longest is the most bytes that a text or a blob takes in a key.
	longest  int
	nonASCII bool
	// firstText is an example for messages.
	firstText string

	// The rest is of the texts in a column that is declared as a time.
	// notTime says why the first that is no time is none.
	notTime error
	// withClock counts those that are more than a date.
	withClock int
	// firstForm is how the first is written, and severalForms says that another differs.
	firstForm    timeForm
	severalForms bool
	// zoneless says that one of them has no offset from UTC.
	zoneless bool
}

// timeForm is how a time is written. Different texts of one form are different times.
type timeForm struct {
	length    int
	separator byte
	offset    int
}

func (s *survey) values() int { return s.integers + s.reals + s.texts + s.blobs }

func (p *plan) surveyTable(ctx context.Context, t *table) error {
	expressions := make([]string, len(t.columns))
	isTime := make([]bool, len(t.columns))
	for i, c := range t.columns {
		expressions[i] = c.read("t")
		isTime[i] = c.declaresTime()
	}
	return p.eachRow(ctx, expressions, t.from("t"), func(row []value) error {
		for i, c := range t.columns {
			c.survey.add(row[i])
			if text, ok := row[i].(string); ok && isTime[i] && c.survey.notTime == nil {
				c.survey.addTime(text, p.zone)
			}
		}
		t.rows++
		if t.rows%progressRows == 0 {
			p.progress(progressRows)
		}
		return nil
	})
}

const progressRows = 4096

// exactInFloat is the greatest integer up to which a float64 holds them all.
const exactInFloat = 1 << 53

func (s *survey) add(v value) {
	switch v := v.(type) {
	case nil:
		s.nulls++
	case int64:
		s.integers++
		if v != 0 && v != 1 {
			s.nonBooleans++
		}
		if v > exactInFloat || v < -exactInFloat {
			s.inexact++
		}
	case float64:
		s.reals++
		if math.IsInf(v, 0) {
			s.infinities++
		}
	case string:
		if s.texts == 0 {
			s.firstText = v
		}
		s.texts++
		s.longest = max(s.longest, len(v)+strings.Count(v, "\x00"))
		s.nonASCII = s.nonASCII || strings.ContainsFunc(v, func(r rune) bool { return r > unicode.MaxASCII })
	case []byte:
		s.blobs++
		s.longest = max(s.longest, len(v)+bytes.Count(v, []byte{0}))
	}
}

func (s *survey) addTime(text string, zone *time.Location) {
	at, err := parseTime(text, zone)
	if err != nil {
		s.notTime = err
		return
	}
	form := timeForm{length: len(text)}
	_, form.offset = at.Zone()
	if len(text) > len(time.DateOnly) {
		s.withClock++
		form.separator = text[len(time.DateOnly)]
	}
	s.zoneless = s.zoneless || !strings.ContainsAny(text[len(time.DateOnly):], "+-ZzUu")
	if s.texts == 1 {
		s.firstForm = form
	}
	s.severalForms = s.severalForms || form != s.firstForm
}
