package join

import (
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/subset"
)

// Within returns a copy of the binding, and of all that its relations reach, whose handles
// have a scope. So whatever is loaded or saved through those links keeps to it, lazy
// fields included.
func (b *Binding) Within(scope *subset.Scope) *Binding {
	type scoped struct {
		binding Binding
		handle  core.Handle
	}
	copies := make([]scoped, len(b.graph))
	linkCount := 0
	for _, original := range b.graph {
		linkCount += len(original.Links)
	}
	links := make([]Link, 0, linkCount)
	pointers := make([]*Link, 0, linkCount)
	for i, original := range b.graph {
		c := &copies[i]
		c.handle = original.Handle.Within(scope)
		c.binding = *original
		c.binding.Handle = &c.handle
		first := len(pointers)
		for _, l := range original.Links {
			links = append(links, *l)
			link := &links[len(links)-1]
			link.Source = &c.binding
			link.Target = &copies[l.Target.place].binding
			pointers = append(pointers, link)
		}
		c.binding.Links = slices.Clip(pointers[first:])
	}
	return &copies[b.place].binding
}

// Adopt returns a tree with the binding's own links, given one with those of another copy of it.
func (b *Binding) Adopt(tree Tree) Tree {
	if len(tree) == 0 {
		return nil
	}
	adopted := make(Tree, len(tree))
	for i, branch := range tree {
		link := b.Links[slices.Index(branch.Link.Source.Links, branch.Link)]
		adopted[i] = &Branch{Link: link, Next: link.Target.Adopt(branch.Next)}
	}
	return adopted
}
