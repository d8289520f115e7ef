// Package txn gives serializable transactions over any store.
//
// They are optimistic. A [Runner] calls the transaction's function with a [Tx], which
// turns reads into checks and buffers writes, and one commit carries both. If a check
// fails, the transaction has lost a conflict, and its function is called again. Each
// such call is a run.
//
// A transaction that loses gets a turn: while it runs again, writes to what it read
// wait. queue.go arranges that within a process, and sharedturns.go across processes.
// Turns only help transactions to finish. Correctness comes from the checks alone.
package txn
