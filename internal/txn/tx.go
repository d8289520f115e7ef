// Package txn gives serializable transactions over any store. They are
// optimistic: reads become checks, writes are buffered, and one commit carries
// both.
package txn

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Tx is one run of a transaction. The bytes that it hands out stay valid.
type Tx struct {
	// Reruns counts the runs that were discarded before this one.
	Reruns int

	store stores.Store
	// mu keeps the memory sound if goroutines read at the same time.
	mu      sync.Mutex
	spaces  []*space
	cells   []*cell
	ranges  []stores.Check
	log     []undo
	changes int
	// outdated says that a presumption has already proved wrong.
	outdated bool
	// failure is the error of the last read from the store that failed.
	failure error

	spare []cell
	bytes mem.Slab
	// room is enough for a write of one record with a few indexes.
	room struct {
		spaces    [6]space
		spaceList [6]*space
		cells     [6]cell
		cellList  [6]*cell
	}
}

const fewCells = 16

type space struct {
	name string
	// cells is nil while the run has so few that a search of them all is faster.
	cells map[string]*cell
	// puts holds the cells that the run has put. The first scan builds it.
	puts *btree.Map[string, *cell]
	// passed has, for an origin, the key up to which the run has checked the space and
	// has written over every stored entry. A loop that takes the first entry and
	// deletes it would otherwise read all the deleted ones each time.
	passed map[origin][]byte
	writes int
}

// cell is what the run knows of one key.
type cell struct {
	space *space
	key   []byte
	view
	// check is what the commit demands of the key in the store.
	check    stores.CheckKind
	stamp    stores.Stamp
	presumed bool
	// changed is the run's count of changes at its last one to this key.
	changed int
}

// view is the key as the run sees it.
type view struct {
	value                   []byte
	expires                 int64
	known, present, written bool
}

func (v *view) put() bool { return v.written && v.present }

func (v *view) live() bool {
	return v.present && (v.expires == 0 || !v.written || v.expires > time.Now().UnixMilli())
}

// undo is a cell's earlier view, or a function.
type undo struct {
	cell *cell
	was  view
	call func()
	// keep spares the call if the commit's outcome is unknown.
	keep bool
}

// Own returns a copy of b that lives as long as the run.
func (tx *Tx) Own(b []byte) []byte {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.bytes.Clone(b)
}

func (tx *Tx) space(name string) *space {
	for _, s := range tx.spaces {
		if s.name == name {
			return s
		}
	}
	if tx.spaces == nil {
		tx.spaces, tx.cells, tx.spare = tx.room.spaceList[:0], tx.room.cellList[:0], tx.room.cells[:]
	}
	var s *space
	if n := len(tx.spaces); n < len(tx.room.spaces) {
		s = &tx.room.spaces[n]
	} else {
		s = new(space)
	}
	s.name = name
	tx.spaces = append(tx.spaces, s)
	return s
}

// find returns the cell of a key, or nil.
func (tx *Tx) find(s *space, key []byte) *cell {
	if len(tx.cells) > fewCells {
		return s.cells[string(key)]
	}
	for _, c := range tx.cells {
		if c.space == s && string(c.key) == string(key) {
			return c
		}
	}
	return nil
}

func (c *cell) enter() {
	if c.space.cells == nil {
		c.space.cells = map[string]*cell{}
	}
	c.space.cells[mem.String(c.key)] = c
}

func (tx *Tx) cell(spaceName string, key []byte) *cell {
	s := tx.space(spaceName)
	if c := tx.find(s, key); c != nil {
		return c
	}
	if len(tx.spare) == 0 {
		tx.spare = make([]cell, min(len(tx.cells), 512))
	}
	c := &tx.spare[0]
	c.space = s
	c.key = tx.bytes.Clone(key)
	tx.spare = tx.spare[1:]
	tx.cells = append(tx.cells, c)
	switch {
	case len(tx.cells) > fewCells+1:
		c.enter()
	case len(tx.cells) > fewCells:
		for _, c := range tx.cells {
			c.enter()
		}
	}
	return c
}

// Get reads keys, from the store only where the run has not seen them yet.
func (tx *Tx) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	cells, err := tx.fetch(ctx, keys)
	for i := 0; i < len(cells) && err == nil; i++ {
		if c := cells[i]; c.live() {
			err = visit(i, stores.Entry{Key: c.key, Value: c.value, Expires: c.expires})
		}
	}
	return err
}

// One is Get for a single key.
func (tx *Tx) One(ctx context.Context, space string, key []byte) (e stores.Entry, found bool, err error) {
	tx.mu.Lock()
	c := tx.cell(space, key)
	known := c.known
	tx.mu.Unlock()
	if !known {
		if _, err := tx.fetch(ctx, []stores.Key{{Space: space, Bytes: c.key}}); err != nil {
			return e, false, err
		}
	}
	return stores.Entry{Key: c.key, Value: c.value, Expires: c.expires}, c.live(), nil
}

func (tx *Tx) fetch(ctx context.Context, keys []stores.Key) ([]*cell, error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	cells := make([]*cell, len(keys))
	var unknown []*cell
	var request []stores.Key
	for i, k := range keys {
		c := tx.cell(k.Space, k.Bytes)
		cells[i] = c
		if !c.known {
			if request == nil {
				unknown = make([]*cell, 0, len(keys)-i)
				request = make([]stores.Key, 0, len(keys)-i)
			}
			c.known = true // also keeps a repeated key out of the request
			unknown = append(unknown, c)
			request = append(request, stores.Key{Space: k.Space, Bytes: c.key, Stamp: true})
		}
	}
	if request == nil {
		return cells, ctx.Err()
	}
	err := tx.store.Get(ctx, request, func(i int, e stores.Entry) error {
		c := unknown[i]
		c.value = tx.bytes.Clone(e.Value)
		c.expires = e.Expires
		c.present = true
		c.stamp = e.Stamp
		return nil
	})
	tx.noteFailure(err)
	for _, c := range unknown {
		switch {
		case err != nil:
			c.view = view{}
		case c.present:
			c.check = stores.Unchanged
			c.presumed = false
		default:
			tx.outdated = tx.outdated || c.check == stores.Present
			c.check = stores.Absent
		}
	}
	return cells, err
}

// Presume saves a read. Unless the run has seen the key, it goes on as if the
// key were present or absent, as told, and the commit checks that.
func (tx *Tx) Presume(space string, key []byte, present bool) (isPresent bool) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch c := tx.cell(space, key); {
	case c.known:
		return c.live()
	case c.check == stores.Present:
		return true
	case present:
		c.check = stores.Present
		c.presumed = true
	default:
		c.check = stores.Absent
		c.presumed = true
		c.known = true
	}
	return present
}

// Missing reports which keys the store lacks at this moment. It adds no checks:
// it only tells what to presume.
func (tx *Tx) Missing(ctx context.Context, keys []stores.Key) ([]bool, error) {
	missing := make([]bool, len(keys))
	for i := range keys {
		keys[i].Fresh = true
		missing[i] = true
	}
	err := tx.store.Get(ctx, keys, func(i int, _ stores.Entry) error {
		missing[i] = false
		return nil
	})
	return missing, err
}

// Put buffers a write. It copies the key and the value.
func (tx *Tx) Put(space string, key, value []byte, expires int64) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.write(tx.cell(space, key), view{value: tx.bytes.Clone(value), expires: expires, present: true})
}

// Delete buffers the removal of a key.
func (tx *Tx) Delete(space string, key []byte) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.write(tx.cell(space, key), view{})
}

func (tx *Tx) write(c *cell, v view) {
	tx.note(undo{cell: c, was: c.view})
	v.known = true
	v.written = true
	c.space.writes++
	tx.show(c, v)
}

// show changes a cell's view.
func (tx *Tx) show(c *cell, v view) {
	tx.changes++
	c.view = v
	c.changed = tx.changes
	switch puts := c.space.puts; {
	case puts == nil:
	case c.put():
		puts.Set(mem.String(c.key), c)
	default:
		puts.Delete(mem.String(c.key))
	}
}

// Changes counts the run's writes, and the undoing of any.
func (tx *Tx) Changes() int {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.changes
}

// ChangedSince reports whether a key has changed since Changes returned a count.
func (tx *Tx) ChangedSince(space string, key []byte, count int) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	c := tx.find(tx.space(space), key)
	return c != nil && c.changed > count
}

// OnDiscard arranges for call to be made unless what the run has done so far is
// known to be committed.
func (tx *Tx) OnDiscard(call func()) { tx.remember(undo{call: call}) }

// OnFailure is OnDiscard, except that a commit with an unknown outcome does not
// make the call.
func (tx *Tx) OnFailure(call func()) { tx.remember(undo{call: call, keep: true}) }

func (tx *Tx) remember(u undo) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.note(u)
}

func (tx *Tx) note(u undo) {
	if len(tx.log) == cap(tx.log) {
		tx.log = slices.Grow(tx.log, max(len(tx.log), 8))
	}
	tx.log = append(tx.log, u)
}

// Try runs fn, and undoes its writes if it fails or panics. Its reads stay.
func (tx *Tx) Try(fn func() error) error {
	tx.mu.Lock()
	mark := len(tx.log)
	tx.mu.Unlock()
	failed := true
	defer func() {
		if failed {
			tx.rollBack(mark, false)
		}
	}()
	err := fn()
	failed = err != nil
	return err
}

func (tx *Tx) rollBack(mark int, outcomeUnknown bool) {
	tx.mu.Lock()
	mark = min(mark, len(tx.log))
	undone := slices.Clone(tx.log[mark:])
	tx.log = tx.log[:mark]
	for i := len(undone) - 1; i >= 0; i-- {
		if u := undone[i]; u.cell != nil {
			tx.show(u.cell, u.was)
			u.cell.space.passed = nil
		}
	}
	tx.mu.Unlock()
	for i := len(undone) - 1; i >= 0; i-- {
		if u := undone[i]; u.call != nil && (!u.keep || !outcomeUnknown) {
			u.call()
		}
	}
}

// batch returns the run's commit, and the cell of each check on a single key.
func (tx *Tx) batch(withWrites bool) (b *stores.Batch, checked []*cell) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	checks := 0
	writes := 0
	for _, c := range tx.cells {
		if c.check != 0 {
			checks++
		}
		if c.written && withWrites {
			writes++
		}
	}
	b = &stores.Batch{Checks: make([]stores.Check, 0, checks+len(tx.ranges)), Writes: make([]stores.Write, 0, writes)}
	checked = make([]*cell, 0, checks)
	for _, c := range tx.cells {
		if c.check != 0 {
			b.Checks = append(b.Checks, stores.Check{Kind: c.check, Space: c.space.name, Key: c.key, Stamp: c.stamp})
			checked = append(checked, c)
		}
		if c.written && withWrites {
			b.Writes = append(b.Writes, stores.Write{Space: c.space.name, Key: c.key, Value: c.value, Expires: c.expires, Delete: !c.present})
		}
	}
	b.Checks = append(b.Checks, tx.ranges...)
	return b, checked
}
