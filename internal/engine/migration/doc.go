// Package migration changes stored entities in ways that can be interrupted and resumed.
// Package migrate is its public face.
//
// A step is a function of the application, which calls helpers: the methods of
// [Migrator], such as RenameField. The journal lists the helpers that have finished, so a
// step that is run again skips them. A step that has finished goes in the [History].
//
// A helper that changes an entity runs as a job, in phases:
//
//  1. Converting. The entity is closed to writers. Its records are converted into a
//     stage, which is a space that no program reads. An error abandons the job.
//  2. Clearing. The new catalog entries are installed, and from here on the job can
//     only go forward. Once no reader relies on the old entries, the old records are deleted.
//  3. Moving. The staged records are copied to the entity's space.
//  4. Ending. The stages and the old indexes are dropped, and the entities opened.
//
// [Register] runs a job too, outside any step, to convert fields from their old forms,
// and to encrypt an entity that has records.
//
// Only the first phase needs the application's types, so any program can finish the others.
// docs/format.md describes the stored journal.
package migration
