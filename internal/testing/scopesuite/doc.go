// Package scopesuite tests mapper.Collection.Scope on every kind of store.
package scopesuite
