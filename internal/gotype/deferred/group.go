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
	// Members splits a group's Notes into those of each member.
	Members(notes []byte) [][]byte
	// Load returns the value for each member's note.
	Load(ctx context.Context, notes [][]byte) ([]any, error)
}

// Run is one run of a transaction.
type Run interface {
	// OnDiscard arranges for undo to be called unless the run commits.
	OnDiscard(undo func())
}

// Group is one lazy field of the entities that were read together.
type Group struct {
	Loader Loader
	// Notes says what each member loads, one after another. It is a copy, since
	// the entities may be in other goroutines' hands when one of them loads.
	Notes []byte

	mu    sync.Mutex
	state *groupState // made by the first Get, which most groups never see
	count int32
	first [20]byte // room for the note of a group of one
}

type groupState struct {
	members []member
	busy    chan struct{} // closed when the load under way ends
	// apart says that members load one by one, since one's records are bad.
	apart bool
	// served counts the members that were loaded since the last fetch.
	served int
}

type member struct {
	note    []byte
	value   any
	fetched bool
	view    View
	at      time.Time // of the fetch
	loaded  bool      // by its own Get
}

// View is the state of the store that a value was fetched in. Outside that
// view, a value fetched for a sibling's sake could be stale or uncommitted.
type View struct {
	// Run is nil outside a transaction.
	Run Run
	// Changes rises with each write that could change a value.
	Changes uint64
	// Drifts says that values also change in ways that Changes does not count.
	Drifts bool
}

// maxDrift is how long a value that was fetched in a drifting view waits for its Get.
const maxDrift = time.Second

func (m *member) current(now View) bool {
	return m.fetched && m.view == now && (!now.Drifts || time.Since(m.at) < maxDrift)
}

// NewGroup returns a group of count members, whose notes the caller appends.
func NewGroup(loader Loader, count int) *Group {
	const usualNote = 16
	g := &Group{Loader: loader, count: int32(count)}
	g.Notes = g.first[:0]
	if count > 1 {
		g.Notes = make([]byte, 0, usualNote*count)
	}
	return g
}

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
	for !m.loaded && !m.current(now) {
		if err := g.advance(ctx, i, now); err != nil {
			return nil, err
		}
	}
	if !m.loaded && now.Run != nil {
		now.Run.OnDiscard(func() { g.forget(m) })
	}
	m.loaded = true
	g.state.served++
	return m.value, nil
}

func (g *Group) members() []member {
	if g.state == nil {
		g.state = &groupState{members: make([]member, g.count)}
		for i, note := range g.Loader.Members(g.Notes) {
			g.state.members[i].note = note
		}
	}
	return g.state.members
}

func (g *Group) forget(m *member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	*m = member{note: m.note}
}

// advance waits for the load under way, or else loads. It is called with g.mu
// held, and lets go of it meanwhile.
func (g *Group) advance(ctx context.Context, i int, now View) error {
	s := g.state
	if busy := s.busy; busy != nil {
		g.mu.Unlock()
		defer g.mu.Lock()
		select {
		case <-busy:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	wanted, notes := s.wanted(i, now)
	values, err := g.load(ctx, notes)
	if len(wanted) > 1 && (errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrSchema)) {
		s.apart = true
		return nil
	}
	s.served = 0
	at := time.Now()
	for j, value := range values {
		if m := wanted[j]; !m.loaded {
			m.value = value
			m.fetched = true
			m.view = now
			m.at = at
		}
	}
	return err
}

// wanted returns the members to fetch for the sake of member i. Where its value is
// outdated, those are its neighbours, in proportion to what the last fetch served.
// So a loop of loads and writes does not fetch all the rest at each turn, and one
// write does not make the rest load one by one.
func (s *groupState) wanted(i int, now View) (members []*member, notes [][]byte) {
	reach := len(s.members)
	if s.apart {
		reach = 0
	} else if m := &s.members[i]; m.fetched && (now.Run != nil || m.view.Run == nil) {
		reach = max(2*s.served-1, 0)
	}
	candidates := s.members[max(i-reach, 0):min(i+reach+1, len(s.members))]
	for j := range candidates {
		if m := &candidates[j]; !m.loaded {
			members = append(members, m)
			notes = append(notes, m.note)
		}
	}
	return members, notes
}

func (g *Group) load(ctx context.Context, notes [][]byte) ([]any, error) {
	s := g.state
	s.busy = make(chan struct{})
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		close(s.busy)
		s.busy = nil
	}()
	return g.Loader.Load(ctx, notes)
}

// Note returns the note of member i.
func (g *Group) Note(i int) []byte {
	if g.count == 1 {
		return g.Notes
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members()[i].note
}
