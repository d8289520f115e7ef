package embedded

// SweepAll removes every expired entry now.
func (s *Store) SweepAll() {
	s.writer.Lock()
	defer s.writer.Unlock()
	for s.sweep() {
	}
}
