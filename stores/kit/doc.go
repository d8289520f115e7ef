// Package kit has no code of its own. The packages below it are the parts of a
// stores.Store that do not depend on the engine. kvmap's own drivers are built
// from them, and a driver in another module can be too. Each works without the others.
//
//   - Package check evaluates the checks of a batch, and computes the stamps that they compare.
//   - Package expiry stores an entry's expiry in front of its value, and logs a failure to
//     delete expired entries.
//   - Package logs turns the appends of a batch into writes, and wakes the followers of a log.
//   - Package merge lets concurrent gets share a request to the engine.
//   - Package remote makes Scan of an engine's pages, refuses the calls that must not reach
//     the engine, and parses a server's URL.
//
// # How they fit together
//
// A driver writes a type with the methods of stores.Store, and its Open function
// returns that type wrapped in remote.Guard. Then:
//
//   - Get calls a merge.Getter, which calls the driver's own lookup of a list of keys.
//   - Scan calls remote.Scan, which asks the driver for pages. Count can count a Scan.
//   - Commit keeps other writers out, calls check.All and logs.Writes, and writes each value
//     in the form of expiry.Append. Then it wakes followers through a logs.Hub.
//   - Every read decodes values with expiry.Split, and passes over those that have expired.
//   - A goroutine deletes expired entries, and reports to an expiry.SweepLog.
//
// stores.Errorf makes the errors that the contract names, and package storetest
// tests the result. The folder examples/driver of kvmap's repository holds a whole
// driver that is built this way.
package kit
