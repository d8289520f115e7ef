// Package infer chooses the types, names and key of an entity from all the rows of a table
// or of JSON, in constant memory.
package infer
