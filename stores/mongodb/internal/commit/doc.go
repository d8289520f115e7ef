// Package commit makes commits serializable on top of MongoDB's snapshot isolation.
//
// A commit with writes is one transaction. It is serializable because every check still
// holds when the transaction commits, so the order of the commits is a serial order.
// One without writes reads a snapshot, which is a point in that order.
//
// # Locks
//
// Of two concurrent transactions that write one document, only one commits. So most
// checks are writes: the check is the write's filter, and a key that is only checked gets
// a harmless write, or is inserted and deleted if it is absent.
//
// # Notices
//
// A range cannot be locked, and a key that many commits check must not be. For those, the
// rarer side publishes a notice:
//
//   - A check of a range, or of the end of a log, keeps out writes within it.
//   - A write to [stores.ReadMostlySpace] keeps out checks of its key.
//   - A delete of a marked entry keeps out checks that it is present. The first such check
//     marks the entry, which is a write. Later ones only read it.
//
// Each transaction writes a slot, a document that no other commit uses meanwhile. The
// holder of a notice adds it to every slot before it takes its snapshot. That update waits
// for a transaction that has written the slot, and fails one that began but has not. So
// another transaction either is in the holder's snapshot, or finds the notice. If it finds
// one that overlaps its keys, it waits for the notice to end, or ends it.
//
// A notice ends when its own document is deleted. The holder's transaction must delete
// it, so a holder cannot commit once another has. An older commit deletes it in its
// transaction, and a younger one waits, so there is no deadlock. Timeouts only decide when
// to give up on a holder, and never whether a commit is safe.
//
// A write to ReadMostlySpace also gives each slot a new epoch. A slot remembers the checks
// of that space that have held in its epoch, so a usual commit does not read them.
//
// # Expiry
//
// Expiry is judged once for each transaction, as it begins. An entry that expires while
// the transaction runs counts as present for it.
package commit
