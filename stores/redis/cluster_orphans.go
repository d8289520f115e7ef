package redis

import (
	"context"
	"fmt"
)

// A Redis replica does not know that its primary is migrating a slot. If it is promoted, it
// claims to own the whole slot, and says that the keys which had already moved do not exist.
// Those keys are orphaned on the node that is still importing the slot.

// checkSlotsUsable returns an error if a slot that the call uses has orphaned keys, or if a
// node no longer passes inspection.
func (c *cluster) checkSlotsUsable(ctx context.Context, uses func(slot int) bool) error {
	imports, err := c.surveys.importingSlots(ctx)
	if err != nil {
		return err
	}
	for _, imported := range imports {
		if !uses(imported.slot) {
			continue
		}
		if err := c.checkNoOrphanedKeys(ctx, imported); err != nil {
			return err
		}
	}
	return nil
}

// checkNoOrphanedKeys returns an error if the importer has keys of a slot while another node
// claims to own all of it. In a healthy migration, that node would redirect to the importer.
// The importer is asked before and after, in case the migration ended in between.
func (c *cluster) checkNoOrphanedKeys(ctx context.Context, imported slotImport) error {
	onCluster := lister{cluster: c, slot: imported.slot, namePrefix: c.prefix + emptyHashTag, size: 1}
	onImporter := onCluster
	onImporter.cluster = &cluster{conn: imported.importer, prefix: c.prefix}

	before, err := onImporter.listOnNode(ctx, false)
	if err != nil {
		return err
	}
	if before.role != roleImporting || len(before.positionsAfter(position{slot: imported.slot})) == 0 {
		return nil
	}
	owner, err := onCluster.listOnNode(ctx, true)
	if err != nil {
		return err
	}
	if owner.role != roleOwner {
		return nil
	}
	after, err := onImporter.listOnNode(ctx, false)
	if err != nil {
		return err
	}
	if after.role != roleImporting || after.node != before.node {
		return nil
	}
	return fmt.Errorf("slot %d of the Redis Cluster has keys on a node that its owner knows nothing of, "+
		"as after a failover during a move: run redis-cli --cluster fix", imported.slot)
}
