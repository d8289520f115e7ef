package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"
)

const (
	slots = 16384
	// settleTimeout is how long a scan waits for the nodes to agree on a slot.
	settleTimeout = 30 * time.Second
	settlePause   = 20 * time.Millisecond
)

// place orders a cluster's keys by slot and then by name. Unlike a cursor of SCAN,
// it means the same on every node and at any time, so a walk repeats nothing.
type place struct {
	slot int
	name string
}

func placeOf(name string) place {
	routed := rueidis.Completed{}.SetSlot(name)
	return place{int(routed.Slot()), name}
}

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.slot, q.slot), strings.Compare(p.name, q.name))
}

// slotTags has a number for each slot, whose digits hash to it.
var slotTags = sync.OnceValue(func() *[slots]int32 {
	var tags [slots]int32
	for n, left := 1, slots; left > 0; n++ {
		if tag := &tags[placeOf(strconv.Itoa(n)).slot]; *tag == 0 {
			*tag = int32(n)
			left = left - 1
		}
	}
	return &tags
})

// walk yields, in order and in pages of about size, the names with a prefix that
// come after a place. It omits none that exists throughout.
func (c *cluster) walk(ctx context.Context, prefix string, after place, size int) iter.Seq2[[]place, error] {
	return func(yield func([]place, error) bool) {
		for after.slot < slots {
			found, err := lister{c, after.slot, prefix, size}.settled(ctx)
			if err == nil && found.part == holds {
				err = c.vouchFor(ctx, func(slot int) bool { return after.slot <= slot && slot < found.next })
			}
			if !yield(found.placesAfter(after), err) || err != nil {
				return
			}
			after = place{slot: found.next}
		}
	}
}

// listing is the reply of list.lua.
type listing struct {
	part, node string
	next       int
	names      []string
}

// A node's part in a slot.
const (
	holds = "holds" // it has all the keys
	gives = "gives" // it is moving them to another
	takes = "takes" // it is that other
)

func (l *listing) placesAfter(after place) (places []place) {
	for _, name := range l.names {
		if p := placeOf(name); p.compare(after) > 0 && p.slot < l.next {
			places = append(places, p)
		}
	}
	slices.SortFunc(places, place.compare)
	return slices.Compact(places)
}

var errUnsettled = errors.New("the nodes do not agree on where its keys are: look at CLUSTER NODES, and finish any resharding")

func (l lister) settled(ctx context.Context) (listing, error) {
	for deadline := time.Now().Add(settleTimeout); ; time.Sleep(settlePause) {
		found, err := l.whole(ctx)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, errUnsettled) || time.Now().After(deadline) {
			return listing{}, fmt.Errorf("list slot %d of the Redis Cluster: %w", l.slot, err)
		}
	}
}

// lister asks for the names with a prefix, from a slot on.
type lister struct {
	*cluster
	slot   int
	wanted string
	size   int
}

// whole returns a listing that misses nothing, or errUnsettled.
//
// A slot that is moving is listed where its keys leave and then where they arrive,
// so each is seen at least once. That the first node still gives it afterwards, in
// the same epoch, shows that no key went the other way in between.
func (l lister) whole(ctx context.Context) (listing, error) {
	if found, err := l.ask(ctx, true); err != nil || found.part == holds {
		return found, err
	}
	var steps [3]listing
	for i, part := range [3]string{gives, takes, gives} {
		var err error
		if steps[i], err = l.ask(ctx, part == takes); err != nil || steps[i].part == holds {
			return steps[i], err
		}
		if steps[i].part != part {
			return listing{}, errUnsettled
		}
	}
	if steps[0].node != steps[2].node {
		return listing{}, errUnsettled
	}
	steps[0].names = append(steps[0].names, steps[1].names...)
	return steps[0], nil
}

// ask goes to the node that the client has for the slot. If redirected, it names a
// key that never exists, so the cluster sends it on to where a new key would go.
func (l lister) ask(ctx context.Context, redirected bool) (listing, error) {
	words := []string{fmt.Sprintf("%s{%d}", l.prefix, slotTags()[l.slot]), strconv.Itoa(l.slot), l.wanted, strconv.Itoa(l.size)}
	keys := 0
	if redirected {
		keys = 1
	}
	reply, err := listScript.run(ctx, l.conn.readOne, words[:keys], words[keys:])
	if err != nil {
		return listing{}, err
	}
	fields, err := reply.ToArray()
	if err != nil {
		return listing{}, err
	}
	part, partErr := fields[0].ToString()
	node, nodeErr := fields[1].ToString()
	next, nextErr := fields[2].AsInt64()
	names, namesErr := fields[3].AsStrSlice()
	return listing{part, node, int(next), names}, errors.Join(partErr, nodeErr, nextErr, namesErr)
}
