package deferred

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

// Loader fetches one lazy field for the members of a group.
type Loader interface {
	// View returns what a load made with ctx would see.
	View(ctx context.Context) (View, error)
	// Members splits a group's Lookups into those of each member.
	Members(lookups []byte) [][]byte
	// Load returns the value for each member's lookup.
	Load(ctx context.Context, lookups [][]byte) ([]any, error)
}

// Run is one run of a transaction.
type Run interface {
	// OnDiscard arranges for undo to be called unless the run commits.
	OnDiscard(undo func())
}

// Group is one lazy field of the entities that were read together.
type Group struct {
	Loader Loader
	// Lookups has the lookup of each member, one after another. They are copied from the
	// entities, since other goroutines may be changing those when one member loads.
	Lookups []byte

	mu    sync.Mutex
	state *groupState // made by the first Get, which most groups never see
	count int32
	// smallLookups backs Lookups in a group of one, which saves a single get an allocation.
	smallLookups [20]byte
}

// groupState is what a group needs once it loads. Group.mu guards it.
type groupState struct {
	members []member
	// fetchDone is closed when the fetch under way ends. It is nil if there is none.
	fetchDone chan struct{}
	// oneByOne is set once a fetch for several members has met a record that cannot be
	// read. Each then fetches alone, so that only the one with that record fails.
	oneByOne bool
	// getsSinceFetch counts the members that have been loaded since the last fetch.
	getsSinceFetch int
}

// member is the lazy field of one entity. Its value is first fetched, perhaps for a
// sibling, and may then go stale and be fetched again. Once its own Get has returned
// the value, it is loaded, and changes only if that Get's transaction is discarded.
type member struct {
	lookup    []byte
	value     any
	fetched   bool
	view      View // of the fetch
	fetchedAt time.Time
	loaded    bool
}

// View is the state of the store that a value was fetched in. Outside that
// view, a value fetched for a sibling's sake could be stale or uncommitted.
type View struct {
	// Run is nil outside a transaction.
	Run Run
	// Changes rises with each write that could change a value.
	Changes uint64
	// ChangesUncounted says that values can also change in ways that Changes does not count,
	// such as by the writes of another process.
	ChangesUncounted bool
}

// maxDrift is how long a fetched value stays fresh in a view that drifts.
const maxDrift = time.Second

// isFresh reports whether the fetched value may be returned in the given view.
func (m *member) isFresh(now View) bool {
	return m.fetched && m.view == now && (!now.ChangesUncounted || time.Since(m.fetchedAt) < maxDrift)
}

// NewGroup returns a group of count members, whose lookups the caller appends.
func NewGroup(loader Loader, count int) *Group {
	const usualLookupSize = 16
	g := &Group{Loader: loader, count: int32(count)}
	g.Lookups = g.smallLookups[:0]
	if count > 1 {
		g.Lookups = make([]byte, 0, usualLookupSize*count)
	}
	return g
}

// peek returns the value of member i if it is loaded. It never fetches.
func (g *Group) peek(i int) (any, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.state == nil || !g.state.members[i].loaded {
		return nil, false
	}
	return g.state.members[i].value, true
}

// Get returns the value of member i, and fetches those of its siblings with it.
func (g *Group) Get(ctx context.Context, i int) (any, error) {
	if value, loaded := g.peek(i); loaded {
		return value, nil
	}
	now, err := g.Loader.View(ctx)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	m := &g.members()[i]
	for !m.loaded && !m.isFresh(now) {
		if err := g.fetchOrWait(ctx, i, now); err != nil {
			return nil, err
		}
	}
	if !m.loaded && now.Run != nil {
		now.Run.OnDiscard(func() { g.forget(m) })
	}
	m.loaded = true
	g.state.getsSinceFetch++
	return m.value, nil
}

// members makes the group's state on first use. The caller holds g.mu.
func (g *Group) members() []member {
	if g.state == nil {
		g.state = &groupState{members: make([]member, g.count)}
		for i, lookup := range g.Loader.Members(g.Lookups) {
			g.state.members[i].lookup = lookup
		}
	}
	return g.state.members
}

// forget drops a value that was loaded in a run that did not commit.
func (g *Group) forget(m *member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	*m = member{lookup: m.lookup}
}

// fetchOrWait waits for the fetch under way, or else makes one for member i. The member
// may still lack a value afterwards, so the caller loops. The caller holds g.mu, which
// is released meanwhile.
func (g *Group) fetchOrWait(ctx context.Context, i int, now View) error {
	s := g.state
	if fetchDone := s.fetchDone; fetchDone != nil {
		g.mu.Unlock()
		defer g.mu.Lock()
		select {
		case <-fetchDone:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	wanted, lookups := s.toFetch(i, now)
	values, err := g.loadUnlocked(ctx, lookups)
	if len(wanted) > 1 && (errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrSchema)) {
		s.oneByOne = true
		return nil
	}
	s.getsSinceFetch = 0
	fetchedAt := time.Now()
	for j, value := range values {
		if m := wanted[j]; !m.loaded {
			m.value = value
			m.fetched = true
			m.view = now
			m.fetchedAt = fetchedAt
		}
	}
	return err
}

// toFetch returns the members to fetch along with member i. The first time, that is
// all of them.
//
// If the member's value has gone stale, it is only its neighbours, about twice as many
// on each side as were used from the last fetch. So a loop that writes after each Get
// does not fetch all the rest every time, and after a single write the fetches soon
// grow large again. A value left from a transaction that has ended counts as never fetched.
func (s *groupState) toFetch(i int, now View) (members []*member, lookups [][]byte) {
	radius := len(s.members)
	if s.oneByOne {
		radius = 0
	} else if m := &s.members[i]; m.fetched && (now.Run != nil || m.view.Run == nil) {
		radius = max(2*s.getsSinceFetch-1, 0)
	}
	candidates := s.members[max(i-radius, 0):min(i+radius+1, len(s.members))]
	for j := range candidates {
		if m := &candidates[j]; !m.loaded {
			members = append(members, m)
			lookups = append(lookups, m.lookup)
		}
	}
	return members, lookups
}

// loadUnlocked calls the Loader with g.mu released, and makes other Gets wait for it.
func (g *Group) loadUnlocked(ctx context.Context, lookups [][]byte) ([]any, error) {
	s := g.state
	s.fetchDone = make(chan struct{})
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		close(s.fetchDone)
		s.fetchDone = nil
	}()
	return g.Loader.Load(ctx, lookups)
}

// Lookup returns the lookup of member i.
func (g *Group) Lookup(i int) []byte {
	if g.count == 1 {
		return g.Lookups
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members()[i].lookup
}
