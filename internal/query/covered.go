package query

// EntryRows is the Rows of a plan that is Covered.
type EntryRows interface {
	// OpenEntry is Open for a record of which only an index entry is read. Its document
	// needs the fields of the plan's order.
	OpenEntry(key, entryKey []byte) error
}

// readEntries is fetchRecords for a plan that is Covered, whose candidates all match.
func (c *Cursor[R]) readEntries() error {
	rows := c.Rows.(EntryRows)
	for i, key := range c.source.keys {
		if i < c.placeholders {
			c.addEmptyRows(1)
			continue
		}
		if err := rows.OpenEntry(key.Bytes, c.source.entryKeys[i]); err != nil {
			return err
		}
		if err := c.addOpenEntry(key.Bytes); err != nil {
			return err
		}
	}
	return nil
}

// addOpenEntry adds the open entry to the chunk, unless its position is not wanted.
func (c *Cursor[R]) addOpenEntry(key []byte) error {
	if c.TrackPositions {
		document, err := c.Rows.Doc()
		if err != nil {
			return err
		}
		c.position, err = c.Plan.AppendPosition(c.position[:0], key, document)
		if err != nil || !c.positionIsWanted() {
			return err
		}
	}
	c.addEmptyRows(1)
	return c.setRow(len(c.rows) - 1)
}
