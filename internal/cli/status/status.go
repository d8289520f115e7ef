// Package status reports what is going on in a store: its migration steps, unfinished work,
// locks and encryption keys.
package status
