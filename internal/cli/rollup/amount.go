package rollup

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// amount is a count or a sum of any kind of number, which can be compared and added exactly.
type amount struct {
	exact *big.Rat
	// nearest, which parseAmount sets, decides most comparisons at less cost.
	nearest float64
	// notFinite is NaN or an infinity, which outweighs exact, or else 0.
	notFinite float64
	// scale is the digits after the point of a decimal.
	scale   int
	isFloat bool
}

func newAmount() amount { return amount{exact: new(big.Rat)} }

func parseAmount(kind shape.Kind, text string) (amount, error) {
	a := newAmount()
	a.isFloat = kind.Float()
	if kind == shape.Decimal {
		_, fraction, _ := strings.Cut(text, ".")
		a.scale = len(fraction)
	}
	f, err := strconv.ParseFloat(text, 64)
	if _, ok := a.exact.SetString(text); ok {
		a.nearest = f
		if err != nil { // it is a fraction, or out of range
			a.nearest, _ = a.exact.Float64()
		}
		return a, nil
	}
	if err != nil || !math.IsNaN(f) && !math.IsInf(f, 0) {
		return amount{}, errs.New(errs.ErrTooLarge, "a sum is too large to chart")
	}
	a.exact = new(big.Rat)
	a.notFinite = f
	return a, nil
}

// compare takes NaN for the least.
func (a amount) compare(b amount) int {
	if order := cmp.Compare(a.notFinite, b.notFinite); order != 0 {
		return order
	}
	if order := cmp.Compare(a.nearest, b.nearest); order != 0 {
		return order
	}
	if a.exact.Denom().Cmp(b.exact.Denom()) == 0 {
		return a.exact.Num().Cmp(b.exact.Num())
	}
	return a.exact.Cmp(b.exact)
}

func (a *amount) add(b amount) {
	a.exact.Add(a.exact, b.exact)
	a.notFinite += b.notFinite
	a.scale = max(a.scale, b.scale)
	a.isFloat = a.isFloat || b.isFloat
}

func (a amount) String() string {
	if a.notFinite != 0 {
		return strconv.FormatFloat(a.notFinite, 'g', -1, 64)
	}
	if a.isFloat {
		f, _ := a.exact.Float64()
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	digits, ends := a.exact.FloatPrec()
	if !ends {
		return a.exact.String()
	}
	return a.exact.FloatString(max(digits, a.scale))
}
