package api

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

const (
	// oldestCursor stands for the start of the changes that are kept.
	oldestCursor = "oldest"
	// keepAlive is how often a stream of changes says that it is open.
	keepAlive = 10 * time.Second
)

// changeLine has the cursor from which to resume, and a change unless it only keeps the stream open.
type changeLine struct {
	Cursor string  `json:"cursor"`
	Change *change `json:"change,omitzero"`
}

type change struct {
	Op     string        `json:"op"`
	Key    string        `json:"key"`
	Label  string        `json:"label,omitempty"`
	Fields []fieldChange `json:"fields"`
}

type fieldChange struct {
	Name string `json:"name"`
	Old  *cell  `json:"old,omitzero"`
	New  *cell  `json:"new,omitzero"`
}

// changeStream sends lines whose cursors never go back.
type changeStream struct {
	out    *response
	mu     sync.Mutex
	cursor string
}

func (s *changeStream) sendCursor() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return send(s.out, http.StatusOK, changeLine{Cursor: s.cursor})
}

func (s *changeStream) sendChange(cursor string, c *change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cursor = cursor
	return send(s.out, http.StatusOK, changeLine{Cursor: cursor, Change: c})
}

// changes sends an entity's changes until the client leaves.
func (s *server) changes(ctx context.Context, r *request, out *response) error {
	if err := r.loadCatalog(ctx, s.db); err != nil {
		return err
	}
	e, err := r.entity()
	if err != nil {
		return err
	}
	if err := s.requireLog(e); err != nil {
		return err
	}
	from := r.params.Get("cursor")
	if from == "" {
		from, err = e.Position(ctx)
		if err != nil {
			return err
		}
	}
	stream := &changeStream{out: out, cursor: from}
	if err := stream.sendCursor(); err != nil {
		return err
	}
	if from == oldestCursor {
		from = ""
	}
	return repeating(ctx, keepAlive, stream.sendCursor, func(ctx context.Context) error {
		return e.Watch(ctx, from, func(logged untyped.LoggedChange) error {
			c, err := newChange(e, logged)
			if err != nil {
				return err
			}
			return stream.sendChange(logged.Cursor, c)
		})
	})
}

func (s *server) requireLog(e *untyped.Entity) error {
	if e.Changes != 0 {
		return nil
	}
	tagged := e.Clone()
	tagged.Changes = time.Hour
	if err := tagged.CheckLogSupported(s.db.Capabilities); err != nil {
		return err
	}
	return errs.New(errNoChanges, "%s keeps no log of changes: add the tag changes to its struct, as in _ struct{} `kv:\"entity=%[1]s,changes\"`", e.Name)
}

// newChange lists the fields that differ.
func newChange(e *untyped.Entity, logged untyped.LoggedChange) (*change, error) {
	key, err := doc.AppendTuple(nil, e.KeyType(), logged.Key)
	if err != nil {
		return nil, err
	}
	c := &change{Op: logged.Op()}
	c.Key, err = keyText(e, key)
	if err != nil {
		return nil, err
	}
	names := browse.Fields(logged.Type)
	before := make([][]byte, len(names))
	after := make([][]byte, len(names))
	if logged.Old != nil {
		c.Label = label(logged.Type, labelFields(e), logged.Old)
		if before, err = fieldValues(logged.Type, names, logged.Old); err != nil {
			return nil, e.Fail(key, err)
		}
	}
	if logged.New != nil {
		c.Label = label(logged.Type, labelFields(e), logged.New)
		if after, err = fieldValues(logged.Type, names, logged.New); err != nil {
			return nil, e.Fail(key, err)
		}
	}
	for i, name := range names {
		if bytes.Equal(before[i], after[i]) {
			continue
		}
		f := fieldChange{Name: name}
		t := logged.Type.Field(name).Type
		if before[i] != nil {
			f.Old = new(newCell(t, before[i], maxCell))
		}
		if after[i] != nil {
			f.New = new(newCell(t, after[i], maxCell))
		}
		c.Fields = append(c.Fields, f)
	}
	return c, nil
}
