package linear

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"
)

// There are few keys and badges, so that clients meet.
const keys, badges = 4, 3

// cell is what a key holds. It is zero where the key is absent.
type cell struct {
	// value is different in each request, so a read shows whose write it saw.
	value int64
	// badge is a unique field, or 0 for none.
	badge int
}

// state is all that one family of keys holds.
type state [keys]cell

// holder returns the key that has a badge, or -1.
func (s *state) holder(badge int) int {
	return slices.IndexFunc(s[:], func(c cell) bool { return badge != 0 && c.badge == badge })
}

// only returns the cells that keep picks.
func (s *state) only(keep func(key int) bool) (kept state) {
	for key := range s {
		if keep(key) {
			kept[key] = s[key]
		}
	}
	return kept
}

// request is a call with its arguments. Each call uses those that it needs.
type request struct {
	*call
	key, other int // never equal
	cell
	expected int64
}

// answer is what a client was told.
type answer struct {
	saw state
	// declined says that the call's condition did not hold.
	declined bool
	// unknown says that the call may take effect at any time, or never.
	unknown bool
}

func sawOne(key int, c cell) (a answer) {
	a.saw[key] = c
	return a
}

var hashSeed = maphash.MakeSeed()

// model is what one client at a time would see. Where no call spans keys, each
// key's history is checked apart.
func model(atomic bool) porcupine.Model {
	return porcupine.Model{
		Partition: func(history []porcupine.Operation) [][]porcupine.Operation { return partition(history, atomic) },
		Init:      func() any { return state{} },
		Hash:      func(s any) uint64 { return maphash.Comparable(hashSeed, s.(state)) },
		Step: func(before, input, output any) (bool, any) {
			s := before.(state)
			r := input.(request)
			got := output.(answer)
			want := r.means(&s, r)
			return got.unknown || got == want, s
		},
		DescribeOperation: func(input, output any) string {
			r := input.(request)
			return fmt.Sprintf("%s(key %d, other %d, %v, expected %d) → %+v", r.name, r.key, r.other, r.cell, r.expected, output)
		},
	}
}

func partition(history []porcupine.Operation, atomic bool) [][]porcupine.Operation {
	type part struct {
		family
		key int
	}
	parts := map[part][]porcupine.Operation{}
	for _, op := range history {
		r := op.Input.(request)
		p := part{r.family, r.key}
		if atomic && r.family == accounts {
			p.key = 0
		}
		parts[p] = append(parts[p], op)
	}
	return slices.Collect(maps.Values(parts))
}
