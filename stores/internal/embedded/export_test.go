package embedded

import "context"

// SweepAll removes every expired entry now.
func (s *Store) SweepAll() {
	s.writer.Lock()
	defer s.writer.Unlock()
	for s.sweep() {
	}
}

// Held returns how many entries a space has in the engine, expired or not.
func (s *Store) Held(space string) (n int, err error) {
	err = s.read(context.Background(), func(r *reader) error {
		for key, _ := r.cursor.Seek(space, nil, nil, false); key != nil; key, _ = r.cursor.Next() {
			n++
		}
		return nil
	})
	return n, err
}

// Committing returns how many commits are under way.
func (s *Store) Committing() int { return int(s.history.committing.Load()) }

// Pause holds up the writer. If the function it returns is given a space, that
// is dropped before any waiting commit is applied.
func (s *Store) Pause() (resume func(drop string) error) {
	s.writer.Lock()
	return func(drop string) error {
		defer s.writer.Unlock()
		if drop == "" {
			return nil
		}
		return s.drop(drop)
	}
}
