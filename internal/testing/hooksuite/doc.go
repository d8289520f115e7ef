// Package hooksuite tests OnWrite, AfterCommit, Detach and the tags created and updated
// through package mapper, on every kind of store.
package hooksuite
