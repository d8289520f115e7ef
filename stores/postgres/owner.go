package postgres

import (
	"fmt"

	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// PostgreSQL gives a new schema or table to the login that creates it, where the other
// logins of the same role cannot reach it. So the store gives it to that role.

const (
	// databaseRoleSQL finds the database's owner, if the user is a member of that role. A superuser is
	// left out: it counts as a member of every role, so that shows nothing.
	databaseRoleSQL = `SELECT datdba FROM pg_database WHERE datname = current_database()
		AND pg_has_role(datdba, 'USAGE') AND current_setting('is_superuser') = 'off'`

	// schemaRoleSQL finds the role by which the user may create tables in the schema
	// named by %s: its owner, or else one that was granted that.
	schemaRoleSQL = `SELECT acl.grantee FROM pg_namespace, aclexplode(coalesce(nspacl, acldefault('n', nspowner))) acl
		WHERE nspname = %s AND acl.privilege_type = 'CREATE' AND acl.grantee <> 0 AND pg_has_role(acl.grantee, 'USAGE')
		ORDER BY acl.grantee <> nspowner, pg_get_userbyid(acl.grantee) = current_user, acl.grantee LIMIT 1`
)

// shareSchema returns PL/pgSQL that gives a new schema to the user's role.
func (e *engine) shareSchema() string {
	return changeOwner("SCHEMA "+sqlstore.Quote(e.schema), databaseRoleSQL)
}

// shareTable returns PL/pgSQL that gives a new table to the user's role.
func (e *engine) shareTable(t *table) string {
	return changeOwner("TABLE "+t.name, fmt.Sprintf(schemaRoleSQL, quoteLiteral(e.schema)))
}

// changeOwner returns PL/pgSQL that gives an object to the role that roleQuery finds. The user
// keeps the object if there is no such role, or if the server forbids the change.
func changeOwner(object, roleQuery string) string {
	return fmt.Sprintf(`DECLARE new_owner oid := (%s);
		BEGIN
			IF new_owner IS NOT NULL THEN
				EXECUTE %s || quote_ident(pg_get_userbyid(new_owner));
			END IF;
		EXCEPTION WHEN insufficient_privilege THEN NULL;
		END;`, roleQuery, quoteLiteral("ALTER "+object+" OWNER TO "))
}
