package report

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// sum adds numbers without rounding, so their order does not matter. The total is that
// of its terms, partials and large part. Only the last allocates for each number.
type sum struct {
	count int64
	// terms has the integers and short decimals, with one term for each exponent.
	terms []term
	// partials has the floats, as floats whose bits do not overlap, the smallest first.
	partials []float64
	// large has all other numbers, and may be nil.
	large *big.Rat
	// notFinite is the sum of the infinities and NaNs, or 0.
	notFinite float64
	// scale is the most digits that a decimal has had after its point.
	scale int
}

// term is a signed integer of 128 bits, times ten to the power of exponent. No number
// of records can overflow it.
type term struct {
	high     int64
	low      uint64
	exponent int
}

// add takes a number in msgpack.
func (s *sum) add(t *shape.Type, value []byte) error {
	if err := s.addKind(t.Kind, value); err != nil {
		return doc.Mismatch(value, t)
	}
	s.count++
	return nil
}

// addKind leaves a sum that means nothing if it fails.
func (s *sum) addKind(kind shape.Kind, value []byte) error {
	switch {
	case kind.Signed():
		n, _, err := msgp.ReadInt64Bytes(value)
		s.addInt(n, 0)
		return err
	case kind.Unsigned():
		n, _, err := msgp.ReadUint64Bytes(value)
		s.addTerm(term{low: n})
		return err
	case kind.Float():
		f, _, err := msgp.ReadFloat64Bytes(value)
		s.addFloat(f)
		return err
	}
	text, _, err := msgp.ReadStringZC(value)
	if err != nil {
		return err
	}
	if kind != shape.Rational && kind != shape.BigFloat {
		return s.addDecimal(text)
	}
	r, err := number.Value(kind, text)
	if err != nil {
		return err
	}
	s.addLarge(r)
	return nil
}

func (s *sum) addInt(n int64, exponent int) {
	s.addTerm(term{high: n >> 63, low: uint64(n), exponent: exponent})
}

func (s *sum) addTerm(next term) {
	for i := range s.terms {
		if t := &s.terms[i]; t.exponent == next.exponent {
			low, carry := bits.Add64(t.low, next.low, 0)
			t.low = low
			t.high += next.high + int64(carry)
			return
		}
	}
	s.terms = append(s.terms, next)
}

func (s *sum) addDecimal(text []byte) error {
	const int64Digits = 18
	var buffer [40]byte
	d, err := number.ParseDecimal(buffer[:], text)
	if err != nil {
		return err
	}
	s.scale = max(s.scale, -d.Exponent)
	if len(d.Digits) > int64Digits {
		s.addLarge(d.Rat())
		return nil
	}
	var n int64
	for _, digit := range d.Digits {
		n = 10*n + int64(digit-'0')
	}
	if d.Negative {
		n = -n
	}
	s.addInt(n, d.Exponent)
	return nil
}

func (s *sum) addFloat(f float64) {
	// No number of records can overflow a partial with floats below this.
	const largestPartial = 0x1p900
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		s.notFinite += f
	case math.Abs(f) > largestPartial:
		s.addLarge(new(big.Rat).SetFloat64(f))
	default:
		s.addPartial(f)
	}
}

// addPartial is Shewchuk's algorithm: what each addition rounds off stays as a partial.
func (s *sum) addPartial(f float64) {
	kept := s.partials[:0]
	for _, partial := range s.partials {
		if math.Abs(f) < math.Abs(partial) {
			f, partial = partial, f
		}
		rounded := f + partial
		if lost := partial - (rounded - f); lost != 0 {
			kept = append(kept, lost)
		}
		f = rounded
	}
	kept = append(kept, f)
	s.partials = kept
}

func (s *sum) addLarge(r *big.Rat) {
	if s.large == nil {
		s.large = new(big.Rat)
	}
	s.large.Add(s.large, r)
}

func (s *sum) merge(other *sum) {
	s.count += other.count
	s.notFinite += other.notFinite
	s.scale = max(s.scale, other.scale)
	for _, t := range other.terms {
		s.addTerm(t)
	}
	for _, f := range other.partials {
		s.addPartial(f)
	}
	if other.large != nil {
		s.addLarge(other.large)
	}
}

// total returns the sum of the finite numbers.
func (s *sum) total() *big.Rat {
	total := new(big.Rat)
	if s.large != nil {
		total.Set(s.large)
	}
	for _, t := range s.terms {
		total.Add(total, t.value())
	}
	for _, f := range s.partials {
		total.Add(total, new(big.Rat).SetFloat64(f))
	}
	return total
}

// smallTotal returns the total without allocating, if it is of integers and fits an int64.
func (s *sum) smallTotal() (n int64, ok bool) {
	if len(s.terms) != 1 || len(s.partials) > 0 || s.large != nil {
		return 0, false
	}
	t := s.terms[0]
	return int64(t.low), t.exponent == 0 && t.high == int64(t.low)>>63
}

func (t term) value() *big.Rat {
	n := big.NewInt(t.high)
	n.Lsh(n, 64)
	n.Add(n, new(big.Int).SetUint64(t.low))
	d := number.DecimalOf(n)
	d.Exponent = t.exponent
	return d.Rat()
}
