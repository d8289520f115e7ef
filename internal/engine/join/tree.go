package join

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// MaxDepth is the most relations in one path.
const MaxDepth = 100

// Tree is the paths of relations that were given to With or Saving. It never changes.
type Tree []*Branch

// Branch is a relation, with those that follow from its records.
type Branch struct {
	Link *Link
	Next Tree
}

func (t Tree) find(l *Link) *Branch {
	for _, branch := range t {
		if branch.Link == l {
			return branch
		}
	}
	return nil
}

// Extend returns a tree with more paths, such as "Orders.Items".
func (b *Binding) Extend(tree Tree, paths []string) (_ Tree, err error) {
	for _, path := range paths {
		tree, err = b.withPath(tree, path, 1)
		if err != nil {
			return nil, &errs.Error{Entity: b.Name(), Field: path, Err: err}
		}
	}
	return tree, nil
}

func (b *Binding) withPath(tree Tree, path string, depth int) (Tree, error) {
	link, err := b.firstLink(path)
	if err != nil {
		return nil, err
	}
	if depth > MaxDepth {
		return nil, errs.New(errs.ErrTooLarge, "a path has at most %d relations", MaxDepth)
	}
	branch := &Branch{Link: link}
	if existing := tree.find(link); existing != nil {
		branch.Next = existing.Next
	}
	if rest, more := strings.CutPrefix(path, link.Name+"."); more {
		branch.Next, err = link.Target.withPath(branch.Next, rest, depth+1)
		if err != nil {
			return nil, err
		}
	}
	others := slices.DeleteFunc(slices.Clone(tree), func(other *Branch) bool { return other.Link == link })
	return append(others, branch), nil
}

// firstLink returns the link that a path begins with. Its name may have dots too.
func (b *Binding) firstLink(path string) (*Link, error) {
	var known []string
	for _, l := range b.Links {
		if strings.HasPrefix(path+".", l.Name+".") {
			return l, nil
		}
		known = append(known, l.Name)
	}
	name, _, _ := strings.Cut(path, ".")
	return nil, errs.New(errs.ErrInvalid, "%s has no join or backref field named %q%s", b.Model.Go, name, shape.Suggest(name, known))
}

// walk calls visit with each field on the tree's paths from some records, and with the
// records in that field. A field that is nil or not loaded has none, and is not set.
func (t Tree) walk(records []mem.Pointer, visit func(branch *Branch, owner mem.Pointer, related []mem.Pointer, set bool)) {
	for _, branch := range t {
		for _, owner := range branch.Link.OwnersIn(records) {
			related, set := branch.Link.Records(owner)
			visit(branch, owner, related, set)
			branch.Next.walk(related, visit)
		}
	}
}

// RecordsIn returns the records that some structs have on the tree's paths.
func (t Tree) RecordsIn(structs ...mem.Pointer) map[mem.Pointer]bool {
	records := map[mem.Pointer]bool{}
	t.walk(structs, func(_ *Branch, _ mem.Pointer, related []mem.Pointer, _ bool) {
		for _, record := range related {
			records[record] = true
		}
	})
	return records
}
