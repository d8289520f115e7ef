package tuple

import "slices"

// A value descends when it is wrapped in one bytes element, which holds its tuple and a zero
// with every bit flipped. The zero keeps a string from being the start of a longer one, in
// which case flipping would not change their order.

// AppendDescending appends the element that sorts in the reverse order of value, among
// tuples with as many elements. value may lie in the spare capacity of dst.
func AppendDescending(dst, value []byte) []byte {
	var scratch [64]byte
	flipped := append(append(scratch[:0], value...), 0)
	flip(flipped)
	return AppendBytes(dst, flipped)
}

// CutDescending returns the value that AppendDescending wrapped in the first element of t,
// and the rest of t. Both are nil if there is no such element.
func CutDescending(t []byte) (value, rest []byte) {
	e, rest, err := Next(t)
	if err != nil || e.Kind != Bytes || len(e.Bytes) == 0 {
		return nil, nil
	}
	flip(e.Bytes)
	return e.Bytes[:len(e.Bytes)-1], rest
}

// DescendingBound turns a bound on values into one on their descending elements: a value is
// at or above bound exactly if its element is below the result. It returns nil if no value
// is below bound.
func DescendingBound(bound []byte) []byte {
	end := slices.Clone(bound)
	flip(end)
	for len(end) > 0 && end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	if len(end) == 0 {
		return nil
	}
	end[len(end)-1]++
	return AppendBytes(nil, end)
}

func flip(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}
