package query

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

const (
	// entriesPerGet is how many entries a scan reads in the time of getting one.
	entriesPerGet = 8
	// maxPostingBatch is the most entries of one word to read at once.
	maxPostingBatch = 1024
	// maxFirstBatch bounds what is read of a common word before a rare one shows itself.
	maxFirstBatch = 128
	// maxPrefixEntries is the most entries of a prefix to read and sort for an intersection.
	// One with more is common, so that testing records finds it soon.
	maxPrefixEntries = entriesPerRecord * StreamChunk
)

// posting is the keys of the records that have a word, or a value in another kind of index,
// in the order of the scan.
type posting struct {
	// word is nil for a prefix, which is read whole.
	word []byte
	// next is the request that reads on, unless the posting has ended.
	next  stores.Range
	ended bool
	// keys have been read and not yet used.
	keys [][]byte
}

// intersection finds the keys that several postings share. It reads a batch of each, and
// takes as candidates the batch that reaches farthest, which is that of the rarest word.
// So its work grows with the entries of that word, and not with those of the others.
type intersection struct {
	reader   txn.Reader
	branch   *planner.Branch
	postings []*posting
	reverse  bool
	// batch is how many entries of a word to read at once. It doubles with each round.
	batch  int
	copies mem.Slab
}

// scanBranch is Scan for ranges of a branch. One with an Intersection has a single range, of
// which it visits only the entries of records that have the other words too.
func scanBranch(ctx context.Context, r txn.Reader, b *planner.Branch, ranges []stores.Range,
	visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	if b.Intersection == nil {
		return r.Scan(ctx, ranges, visit)
	}
	rng := ranges[0]
	x := intersection{reader: r, branch: b, reverse: rng.Reverse, batch: min(max(rng.Limit, minChunk), maxFirstBatch)}
	if err := x.open(ctx, rng); err != nil {
		return nil, err
	}
	var position []byte
	visited := 0
	for {
		keys, last, err := x.round(ctx, position)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			entry := stores.Entry{Key: slices.Concat(b.Intersection.Prefix, key)}
			more, err := visit(0, entry)
			if err != nil {
				return nil, err
			}
			visited++
			if !more || visited == rng.Limit {
				return []stores.Scanned{{Resume: entry.Key}}, nil
			}
		}
		if last == nil {
			return []stores.Scanned{{}}, nil
		}
		position = last
		x.batch = min(2*x.batch, maxPostingBatch)
	}
}

func (x *intersection) compare(a, b []byte) int {
	if x.reverse {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

// open makes a posting of each word, for the same record keys as rng has of the first.
func (x *intersection) open(ctx context.Context, rng stores.Range) error {
	first := x.branch.Intersection.Prefix
	start, end := rng.Bounds()
	lo := start[len(first):]
	hi := end[len(first):]
	addWord := func(space string, word []byte) {
		next := stores.Range{Space: space, Start: slices.Concat(word, lo), End: slices.Concat(word, hi), Reverse: x.reverse}
		x.postings = append(x.postings, &posting{word: word, next: next})
	}
	addWord(rng.Space, first)
	for _, term := range x.branch.Intersection.Others {
		if planner.IsOneWord(term.Spans) {
			addWord(term.Space, term.Spans[0].Lo)
		} else if err := x.addIfFew(ctx, term, lo, hi); err != nil {
			return err
		}
	}
	return nil
}

// addIfFew adds a posting with the keys from lo up to hi that any of some words has,
// unless they have too many entries.
func (x *intersection) addIfFew(ctx context.Context, words planner.Term, lo, hi []byte) error {
	p := &posting{ended: true}
	left := maxPrefixEntries
	for _, s := range words.Spans {
		rng := stores.Range{Space: words.Space, Start: s.Lo, End: s.Hi, Limit: max(left, 1)}
		scanned, err := x.reader.Scan(ctx, []stores.Range{rng}, func(_ int, e stores.Entry) (bool, error) {
			left--
			key, err := words.Index.RecordKey(e)
			if err != nil {
				return false, err
			}
			if stores.Within(key, lo, hi) {
				p.keys = append(p.keys, x.copies.Clone(key))
			}
			return true, nil
		})
		if err != nil || scanned[0].Resume != nil {
			return err
		}
	}
	slices.SortFunc(p.keys, x.compare)
	p.keys = slices.CompactFunc(p.keys, bytes.Equal)
	x.postings = append(x.postings, p)
	return nil
}

// round returns the next shared keys after position, which is nil at first, and the last
// key that it has dealt with. That is nil if no more can follow.
func (x *intersection) round(ctx context.Context, position []byte) (shared [][]byte, last []byte, err error) {
	if position != nil {
		for _, p := range x.postings {
			x.skipPast(p, position)
		}
	}
	if err := x.fill(ctx, x.postings); err != nil {
		return nil, nil, err
	}
	rarest := slices.MaxFunc(x.postings, x.compareReach)
	n := min(len(rarest.keys), x.batch)
	shared = rarest.keys[:n]
	if !x.endsInBatch(rarest) {
		last = shared[n-1]
	}
	rarest.keys = rarest.keys[n:]
	for _, p := range x.postings {
		if p == rarest {
			continue
		}
		shared, err = x.keepShared(ctx, p, shared)
		if err != nil {
			return nil, nil, err
		}
	}
	return shared, last, nil
}

func (x *intersection) skipPast(p *posting, position []byte) {
	for len(p.keys) > 0 && x.compare(p.keys[0], position) <= 0 {
		p.keys = p.keys[1:]
	}
	if !p.ended && x.compare(p.next.Resume[len(p.word):], position) < 0 {
		p.next.Resume = slices.Concat(p.word, position)
	}
}

func (x *intersection) endsInBatch(p *posting) bool { return p.ended && len(p.keys) <= x.batch }

// compareReach orders filled postings by how far a batch of their keys goes. Of two that
// reach the end, the one with fewer keys is the greater.
func (x *intersection) compareReach(a, b *posting) int {
	switch {
	case x.endsInBatch(a) && x.endsInBatch(b):
		return len(b.keys) - len(a.keys)
	case x.endsInBatch(a):
		return 1
	case x.endsInBatch(b):
		return -1
	}
	return x.compare(a.keys[min(len(a.keys), x.batch)-1], b.keys[min(len(b.keys), x.batch)-1])
}

// fill reads until each posting has a key or has ended. One read may not be enough in a
// transaction, which hides the entries that it has deleted.
func (x *intersection) fill(ctx context.Context, postings []*posting) error {
	for {
		var empty []*posting
		var ranges []stores.Range
		for _, p := range postings {
			if len(p.keys) == 0 && !p.ended {
				p.next.Limit = x.batch
				p.keys = make([][]byte, 0, x.batch)
				empty = append(empty, p)
				ranges = append(ranges, p.next)
			}
		}
		if len(empty) == 0 {
			return nil
		}
		scanned, err := x.reader.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
			p := empty[i]
			p.keys = append(p.keys, x.copies.Clone(e.Key[len(p.word):]))
			return true, nil
		})
		if err != nil {
			return err
		}
		for i, p := range empty {
			p.next.Resume = scanned[i].Resume
			p.ended = p.next.Resume == nil
		}
	}
}

// keepShared returns the candidates that a posting has too, in their memory. It reads on
// in the posting while that costs less than getting an entry for each candidate.
func (x *intersection) keepShared(ctx context.Context, p *posting, candidates [][]byte) ([][]byte, error) {
	kept := candidates[:0]
	for {
		entries := len(p.keys)
		decided := 0
		for decided < len(candidates) && len(p.keys) > 0 {
			order := x.compare(p.keys[0], candidates[decided])
			if order == 0 {
				kept = append(kept, candidates[decided])
			}
			if order <= 0 {
				p.keys = p.keys[1:]
			}
			if order >= 0 {
				decided++
			}
		}
		candidates = candidates[decided:]
		if len(candidates) == 0 || p.ended {
			return kept, nil
		}
		if decided*entriesPerGet < entries {
			return x.appendFound(ctx, kept, p, candidates)
		}
		if err := x.fill(ctx, []*posting{p}); err != nil {
			return nil, err
		}
	}
}

// appendFound appends the candidates that have a word, which it finds in one bulk get.
func (x *intersection) appendFound(ctx context.Context, kept [][]byte, p *posting, candidates [][]byte) ([][]byte, error) {
	keys := make([]stores.Key, len(candidates))
	for i, key := range candidates {
		keys[i] = stores.Key{Space: p.next.Space, Bytes: slices.Concat(p.word, key), Fresh: true}
	}
	found := make([]bool, len(keys))
	err := x.reader.Get(ctx, keys, func(i int, _ stores.Entry) error {
		found[i] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, key := range candidates {
		if found[i] {
			kept = append(kept, key)
		}
	}
	return kept, nil
}
