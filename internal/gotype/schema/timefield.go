package schema

import (
	"strings"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// TimeField returns the accessor of a stored field that is a time, whatever tags it has.
// It returns nil if the type lacks the field, or has it only through a conversion.
func (m *Model) TimeField(stored string) *Field {
	if stored == "" || !m.Entity.Has(stored) {
		return nil
	}
	path := m.path(stored, false)
	names := strings.Split(stored, ".")
	if path.Many || path.Type.Kind != shape.Time || m.insideConversion(names) {
		return nil
	}
	return m.accessor(names, path.Type)
}
