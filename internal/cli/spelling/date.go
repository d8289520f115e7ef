package spelling

import (
	"bytes"
	"time"
)

// Order says how to read a date such as 01/02/2024.
type Order byte

// The orders. The zero Order is unknown.
const (
	DayFirst Order = iota + 1
	MonthFirst
)

// Moment is a date, perhaps with a time of day and an offset.
type Moment struct {
	// Time is in UTC if the text has no offset.
	Time                time.Time
	HasClock, HasOffset bool
	// Ordered says that the Order decided how it was read.
	Ordered bool
}

// ParseMoment reads a date with a year of four digits: 2024-01-31, 2024/1/31, 31.1.2024,
// 31/01/2024, 31 Jan 2024 or January 31, 2024. A time of day and an offset may follow.
func ParseMoment(text []byte, order Order) (m Moment, ok bool) {
	s := scanner{rest: text}
	year, month, day, ordered := s.date(order)
	if s.failed || month < 1 || month > 12 || day < 1 || day > daysIn(year, month) {
		return m, false
	}
	m.Ordered = ordered
	var clock time.Duration
	zone := time.UTC
	if len(s.rest) > 0 {
		s.skip(',')
		s.require(s.skip('T') || s.skip(' ') || s.skip('t'))
		clock = s.clock()
		m.HasClock = true
	}
	if len(s.rest) > 0 {
		zone = s.offset()
		m.HasOffset = true
	}
	m.Time = time.Date(year, time.Month(month), day, 0, 0, 0, 0, zone).Add(clock)
	return m, !s.failed && len(s.rest) == 0
}

// ParseClock reads a time of day: 15:04, 15:04:05.5 or 3:04 PM.
func ParseClock(text []byte) (at time.Time, ok bool) {
	s := scanner{rest: text}
	at = at.Add(s.clock())
	return at, !s.failed && len(s.rest) == 0
}

func daysIn(year, month int) int {
	if month == int(time.February) && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

// scanner reads the parts of a date. Once it has failed, its results mean nothing.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) require(condition bool) { s.failed = s.failed || !condition }

func (s *scanner) skip(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// skipWord skips a word in any case.
func (s *scanner) skipWord(word string) bool {
	if len(s.rest) < len(word) || !bytes.EqualFold(s.rest[:len(word)], []byte(word)) {
		return false
	}
	s.rest = s.rest[len(word):]
	return true
}

// number reads from least to most digits.
func (s *scanner) number(least, most int) (n int) {
	i := 0
	for ; i < most && i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + int(s.rest[i]-'0')
	}
	s.require(i >= least)
	s.rest = s.rest[i:]
	return n
}

// separator reads what is between the parts of a date.
func (s *scanner) separator() byte {
	switch {
	case s.skip('-'):
		return '-'
	case s.skip('/'):
		return '/'
	case s.skip('.'):
		s.skip(' ')
		return '.'
	}
	s.skip(',')
	s.require(s.skip(' '))
	return ' '
}

func (s *scanner) date(order Order) (year, month, day int, ordered bool) {
	digits := countDigits(s.rest)
	if digits == 0 {
		month = s.monthName()
		s.separator()
		day = s.number(1, 2)
		s.separator()
		return s.number(4, 4), month, day, false
	}
	first := s.number(1, 4)
	separator := s.separator()
	if digits <= 2 && countDigits(s.rest) == 0 {
		month = s.monthName()
		s.separator()
		return s.number(4, 4), month, first, false
	}
	second := s.number(1, 2)
	s.require(s.separator() == separator && separator != ' ' && digits != 3)
	if digits == 4 {
		return first, second, s.number(1, 2), false
	}
	year = s.number(4, 4)
	if order == MonthFirst {
		return year, first, second, first != second
	}
	// Where dates have dots, the day comes first.
	return year, second, first, first != second && (separator != '.' || first > 12)
}

func (s *scanner) monthName() int {
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); s.skipWord(name) || s.skipWord(name[:3]) {
			return int(month)
		}
	}
	s.failed = true
	return 0
}

func (s *scanner) clock() time.Duration {
	const fractionDigits = 9
	var second, nanosecond int
	hour := s.number(1, 2)
	s.require(s.skip(':'))
	minute := s.number(2, 2)
	if s.skip(':') {
		second = s.number(2, 2)
		if s.skip('.') || s.skip(',') {
			digits := countDigits(s.rest)
			nanosecond = s.number(1, fractionDigits)
			for range fractionDigits - digits {
				nanosecond *= 10
			}
		}
	}
	if len(s.rest) > 1 {
		hour = s.halfOfDay(hour)
	}
	s.require(hour < 24 && minute < 60 && second < 60)
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(nanosecond)
}

// halfOfDay applies any AM or PM to an hour.
func (s *scanner) halfOfDay(hour int) int {
	if !s.skip(' ') {
		s.skipWord("\u202f")
	}
	afternoon := s.skipWord("PM")
	if !afternoon && !s.skipWord("AM") {
		return hour
	}
	s.require(hour >= 1 && hour <= 12)
	if afternoon {
		return hour%12 + 12
	}
	return hour % 12
}

func (s *scanner) offset() *time.Location {
	s.skip(' ')
	if s.skip('Z') || s.skip('z') || s.skipWord("UTC") || s.skipWord("GMT") {
		return time.UTC
	}
	sign := 1
	if !s.skip('+') {
		s.require(s.skip('-'))
		sign = -1
	}
	hours := s.number(2, 2)
	minutes := 0
	if s.skip(':') || len(s.rest) > 0 {
		minutes = s.number(2, 2)
	}
	s.require(hours < 24 && minutes < 60)
	return time.FixedZone("", sign*(hours*60+minutes)*60)
}
