package postgres

import (
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// statementCache tracks the prepared statements of one connection, by their SQL.
type statementCache struct {
	// capacity is 0 if statements are not to be prepared.
	capacity int
	// evenBehindPooler says that the user has asked for them even behind a pooler.
	evenBehindPooler bool
	bySQL            map[string]*preparedStatement
}

// preparedStatement is a statement that has been sent to be prepared, or is about to be.
type preparedStatement struct {
	name string
	// description is nil until the server is known to have the statement.
	description *pgconn.StatementDescription
	// sentInRequest is the value of connection.requests when it was last sent to be prepared.
	sentInRequest int
}

// get returns the cache's entry for sql, and adds one if there is none. The name is a digest of the
// SQL, so it means the same to every client that shares a server process.
func (c *statementCache) get(sql string) *preparedStatement {
	if known := c.bySQL[sql]; known != nil {
		return known
	}
	if c.bySQL == nil {
		c.bySQL = map[string]*preparedStatement{}
	}
	s := &preparedStatement{name: fmt.Sprintf("kvmap_%.24x", sha256.Sum256([]byte(sql)))}
	c.bySQL[sql] = s
	return s
}

// evict forgets statements at random until the cache is within its capacity, and
// returns their names.
func (c *statementCache) evict() (names []string) {
	for len(c.bySQL) > c.capacity {
		for sql, s := range c.bySQL {
			names = append(names, s.name)
			delete(c.bySQL, sql)
			break
		}
	}
	return names
}
