// Package deploysuite follows the deploy and the rollback of docs/operations.md, with
// several releases of a program on one store.
package deploysuite
