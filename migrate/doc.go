// Package migrate changes what a store holds, and copies it to another store.
package migrate
