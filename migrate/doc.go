// Package migrate changes what a store holds, and copies it to another store.
//
// [mapper.Register] adds fields and indexes by itself. Whatever renames, drops or
// converts is a [Step]: a named function that [Run] applies once, in order, and
// records in the store. Call Run at start-up, before Register.
//
// A step is made of helpers: [Transform], [Split], [Redeclare] and the methods of
// [Migration]. Each takes effect whole or not at all, works in batches, and
// carries on from its last batch if the process was killed. Other programs get
// right results or [mapper.ErrSchema], during a step and after it.
//
// [Status] says which steps a store has had, and [DryRun] tries the others on a
// temporary copy. docs/migrations.md is the manual.
package migrate
