package redis

import (
	"context"
	"fmt"
)

// A replica of Redis does not know that its primary is giving a slot away. Once
// promoted it claims to hold the slot whole, and says that the keys which had moved
// do not exist. They are stranded on the node that is still importing the slot.

// vouchFor returns an error if any slot that a call depends on has stranded keys, or if
// a node no longer passes inspection.
func (c *cluster) vouchFor(ctx context.Context, depends func(slot int) bool) error {
	arrivals, err := c.imports.arrivals(ctx)
	for i := 0; err == nil && i < len(arrivals); i++ {
		if depends(arrivals[i].slot) {
			err = c.notStranded(ctx, arrivals[i])
		}
	}
	return err
}

// notStranded asks the importer before and after the cluster. In a sound move, the
// slot's owner sends new keys on for as long as the importer has some and no slot.
func (c *cluster) notStranded(ctx context.Context, a arrival) error {
	importer := lister{&cluster{conn: a.at, prefix: c.prefix}, a.slot, c.prefix + wholeName, 1}
	before, err := importer.ask(ctx, false)
	if err != nil || before.part != takes || len(before.placesAfter(place{slot: a.slot})) == 0 {
		return err
	}
	owner, err := lister{c, a.slot, importer.wanted, 1}.ask(ctx, true)
	if err != nil || owner.part != holds {
		return err
	}
	if after, err := importer.ask(ctx, false); err != nil || after.part != takes || after.node != before.node {
		return err
	}
	return fmt.Errorf("slot %d of the Redis Cluster has keys on a node that its owner knows nothing of, as after a failover during a move: run redis-cli --cluster fix", a.slot)
}
