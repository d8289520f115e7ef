package slots

import (
	"bytes"
	"slices"
)

// maxClaimBytes bounds a notice, since a slot has to hold all that are published at one time.
const maxClaimBytes = 32 << 10

// Span is the keys of a space from Start up to, but not including, End. An empty bound is open.
type Span struct {
	Space string `bson:"space"`
	Start []byte `bson:"start"`
	End   []byte `bson:"end"`
}

// Point returns the span of one key.
func Point(space string, key []byte) Span {
	return Span{Space: space, Start: key, End: append(slices.Clip(key), 0)}
}

func (s Span) endsAfter(key []byte) bool { return len(s.End) == 0 || bytes.Compare(s.End, key) > 0 }

func (s Span) overlaps(other Span) bool {
	return s.Space == other.Space && s.endsAfter(other.Start) && other.endsAfter(s.Start)
}

// Claim is keys that a commit reads and writes.
type Claim struct {
	Reads  []Span `bson:"reads"`
	Writes []Span `bson:"writes"`
}

// Empty reports whether c has no keys.
func (c Claim) Empty() bool { return len(c.Reads)+len(c.Writes) == 0 }

func (c Claim) conflicts(other Claim) bool {
	return overlap(c.Reads, other.Writes) || overlap(c.Writes, other.Reads)
}

func overlap(a, b []Span) bool {
	return slices.ContainsFunc(a, func(s Span) bool { return slices.ContainsFunc(b, s.overlaps) })
}

// tags names the spaces that c reads and writes.
func (c Claim) tags() []string {
	tags := []string{}
	add := func(kind string, spans []Span) {
		for i, s := range spans {
			if i == 0 || s.Space != spans[i-1].Space {
				tags = append(tags, kind+s.Space)
			}
		}
	}
	add("r ", c.Reads)
	add("w ", c.Writes)
	slices.Sort(tags)
	return slices.Compact(tags)
}

// opposedTags returns the tags of which a notice that conflicts with c has at least one.
func (c Claim) opposedTags() []string { return Claim{Reads: c.Writes, Writes: c.Reads}.tags() }

// bounded returns c, or a smaller claim to more keys.
func (c Claim) bounded() Claim {
	return Claim{Reads: bounded(c.Reads), Writes: bounded(c.Writes)}
}

func bounded(spans []Span) []Span {
	const overhead = 48
	size := 0
	for _, s := range spans {
		size += overhead + len(s.Space) + len(s.Start) + len(s.End)
	}
	if size <= maxClaimBytes {
		return spans
	}
	var hulls []Span
	for _, s := range spans {
		at := slices.IndexFunc(hulls, func(h Span) bool { return h.Space == s.Space })
		if at < 0 {
			hulls = append(hulls, s)
			continue
		}
		hull := &hulls[at]
		if bytes.Compare(s.Start, hull.Start) < 0 {
			hull.Start = s.Start
		}
		if len(hull.End) > 0 && s.endsAfter(hull.End) {
			hull.End = s.End
		}
	}
	for i, hull := range hulls {
		if len(hull.Start)+len(hull.End) > maxClaimBytes {
			hulls[i] = Span{Space: hull.Space}
		}
	}
	return hulls
}
