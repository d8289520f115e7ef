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

	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

const (
	// slotAgreementTimeout is how long a scan waits for the nodes to agree on a slot.
	slotAgreementTimeout = 30 * time.Second
	slotAgreementPause   = 20 * time.Millisecond
)

// position orders a cluster's keys by slot and then by name. Unlike a cursor of SCAN, it means the
// same on every node and at any time, so a listing repeats nothing.
type position struct {
	slot int
	name string
}

func positionOf(name string) position { return position{transport.SlotOf(name), name} }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.slot, q.slot), strings.Compare(p.name, q.name))
}

// slotTags returns a number for each slot whose decimal digits hash to that slot. As a hash
// tag, it routes a command there.
var slotTags = sync.OnceValue(func() *[transport.SlotCount]int32 {
	var tags [transport.SlotCount]int32
	missing := transport.SlotCount
	for n := 1; missing > 0; n++ {
		slot := transport.SlotOf(strconv.Itoa(n))
		if tags[slot] == 0 {
			tags[slot] = int32(n)
			missing--
		}
	}
	return &tags
})

// listNames yields the names that have a prefix and come after a position, in order and in pages of
// about size. It omits no name that exists throughout.
func (c *cluster) listNames(ctx context.Context, prefix string, after position, size int) iter.Seq2[[]position, error] {
	return func(yield func([]position, error) bool) {
		for after.slot < transport.SlotCount {
			found, err := c.listFrom(ctx, after.slot, prefix, size)
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(found.positionsAfter(after), nil) {
				return
			}
			after = position{slot: found.nextSlot}
		}
	}
}

// listFrom lists a slot and perhaps some that follow it, and makes sure that they have no orphaned keys.
func (c *cluster) listFrom(ctx context.Context, first int, prefix string, size int) (listing, error) {
	l := lister{cluster: c, slot: first, namePrefix: prefix, size: size}
	found, err := l.listWithRetries(ctx)
	if err != nil {
		return listing{}, err
	}
	if found.role != roleOwner {
		return found, nil
	}
	listed := func(slot int) bool { return first <= slot && slot < found.nextSlot }
	if err := c.checkSlotsUsable(ctx, listed); err != nil {
		return listing{}, err
	}
	return found, nil
}

// listing is the reply of list.lua.
type listing struct {
	role     string   // the node's role in the first slot
	node     string   // its ID and configuration epoch
	nextSlot int      // the first slot that was not listed
	names    []string // in any order, perhaps with repeats and with names from other slots
}

// The roles that a node can have in a slot, as list.lua names them.
const (
	roleOwner     = "owner"     // it has all of the slot's keys
	roleMigrating = "migrating" // it is moving them to another node
	roleImporting = "importing" // it is receiving them
)

// positionsAfter returns the names between a position and the end of the listed slots, sorted and
// without repeats.
func (l *listing) positionsAfter(after position) (positions []position) {
	for _, name := range l.names {
		if p := positionOf(name); p.compare(after) > 0 && p.slot < l.nextSlot {
			positions = append(positions, p)
		}
	}
	slices.SortFunc(positions, position.compare)
	return slices.Compact(positions)
}

var errSlotInFlux = errors.New(
	"the nodes do not agree on where its keys are: look at CLUSTER NODES, and finish any resharding")

// lister lists the names that have a prefix, from one slot on.
type lister struct {
	*cluster
	slot       int
	namePrefix string
	size       int // how many names are enough
}

// listWithRetries repeats listCompletely until the nodes agree on the slot.
func (l lister) listWithRetries(ctx context.Context) (listing, error) {
	deadline := time.Now().Add(slotAgreementTimeout)
	for {
		found, err := l.listCompletely(ctx)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, errSlotInFlux) || time.Now().After(deadline) {
			return listing{}, fmt.Errorf("list slot %d of the Redis Cluster: %w", l.slot, err)
		}
		time.Sleep(slotAgreementPause)
	}
}

// listCompletely returns a listing that misses no name, or errSlotInFlux.
//
// A migrating slot is listed on the source and then on the target, so a key that moves is seen
// at least once. The source is then asked again. If it is still migrating the slot, in the same
// epoch, no key can have moved back in between.
func (l lister) listCompletely(ctx context.Context) (listing, error) {
	found, err := l.listOnNode(ctx, true)
	if err != nil || found.role == roleOwner {
		return found, err
	}
	var steps [3]listing
	for i, wantRole := range [3]string{roleMigrating, roleImporting, roleMigrating} {
		found, err := l.listOnNode(ctx, wantRole == roleImporting)
		if err != nil || found.role == roleOwner {
			return found, err
		}
		if found.role != wantRole {
			return listing{}, errSlotInFlux
		}
		steps[i] = found
	}
	source := steps[0]
	if source.node != steps[2].node {
		return listing{}, errSlotInFlux
	}
	source.names = append(source.names, steps[1].names...)
	return source, nil
}

// listOnNode runs list.lua on the node that the client believes to have the slot. With
// followRedirects, the script names a key that never exists, so the cluster redirects it to the
// node that would take a new key in the slot.
func (l lister) listOnNode(ctx context.Context, followRedirects bool) (listing, error) {
	// The first word routes the request, whether it is sent as a key or as an argument.
	keyInSlot := fmt.Sprintf("%s{%d}", l.prefix, slotTags()[l.slot])
	words := []string{keyInSlot, strconv.Itoa(l.slot), l.namePrefix, strconv.Itoa(l.size)}
	keys := 0
	if followRedirects {
		keys = 1
	}
	reply, err := listScript.run(ctx, l.conn.ReadOne, words[:keys], words[keys:])
	if err != nil {
		return listing{}, err
	}
	fields, err := reply.ToArray()
	if err != nil {
		return listing{}, err
	}
	role, roleErr := fields[0].ToString()
	node, nodeErr := fields[1].ToString()
	next, nextErr := fields[2].AsInt64()
	names, namesErr := fields[3].AsStrSlice()
	if err := errors.Join(roleErr, nodeErr, nextErr, namesErr); err != nil {
		return listing{}, err
	}
	return listing{role: role, node: node, nextSlot: int(next), names: names}, nil
}
