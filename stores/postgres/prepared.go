package postgres

import (
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// statementCache is the statements that may be prepared on a connection, by their SQL.
type statementCache struct {
	// capacity is 0 if statements are not to be prepared.
	capacity int
	// behindPooler says that the user has asked for them even behind a pooler.
	behindPooler bool
	bySQL        map[string]*preparedStatement
}

type preparedStatement struct {
	name string
	// description is nil until the server is known to have the statement.
	description *pgconn.StatementDescription
	// sentIn numbers the last request of the connection that prepared it.
	sentIn int
}

// get names a statement by its SQL, so that a name means the same to every client
// that shares a server process.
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
