package catalog_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
)

func TestRenamingAFieldMovesItsTagsAndRetiresItsName(t *testing.T) {
	stored := register[user](t, tags{"_": "index=Home.City+Email"})
	next, _, err := stored.WithFieldRenamed("Home", "Address")
	ok(t, err)
	equal(t, "indexes", next.IndexNames(), []string{"Address.City+Email"})
	equal(t, "retired", next.Retired, []string{"Home"})
	equal(t, "the original's indexes", stored.IndexNames(), []string{"Home.City+Email"})
	fails(t, mergeError(next, declare[user](t, nil)), errs.ErrSchema, "field Home: a migration has renamed or dropped it")

	back, _, err := next.WithFieldRenamed("Address", "Home")
	ok(t, err)
	equal(t, "retired after renaming it back", back.Retired, []string{"Address"})
	ok(t, mergeError(back, declare[user](t, nil)))

	_, _, err = stored.WithFieldRenamed("Home.City", "Street")
	fails(t, err, errs.ErrExists, "field Home.Street")
}

func TestDroppingAFieldDropsWhatIsOnIt(t *testing.T) {
	stored := register[user](t, tags{"Email": "unique", "Rev": "version", "Team": "ref=teams,ondelete=cascade"})
	next, err := stored.WithoutField("Team")
	ok(t, err)
	next, err = next.WithoutField("Rev")
	ok(t, err)
	equal(t, "indexes", next.IndexNames(), []string{"Email"})
	equal(t, "references", len(next.Refs), 0)
	equal(t, "version", next.Version, "")
	equal(t, "retired", next.Retired, []string{"Rev", "Team"})
	equal(t, "the original has Team", stored.Has("Team"), true)
	ok(t, mergeError(next, declare[slimUser](t, nil)))
}

func TestWhatAKeyAnIndexOrAReferenceNeedsCannotBeDropped(t *testing.T) {
	stored := register[user](t, tags{"Home": "index", "Team": "ref=teams,ondelete=cascade"})
	_, err := stored.WithoutField("ID")
	fails(t, err, errs.ErrInvalid, "it holds the key")
	_, err = stored.WithoutField("Home.City")
	fails(t, err, errs.ErrInvalid, "it is part of Home")
	_, err = stored.WithoutIndex("Team")
	fails(t, err, errs.ErrInvalid, "field Team: its ondelete tag needs the index")
}

func TestAProgramCannotBringBackADroppedIndex(t *testing.T) {
	next, err := register[user](t, tags{"Email": "unique"}).WithoutIndex("Email")
	ok(t, err)
	fails(t, mergeError(next, declare[user](t, tags{"Email": "unique"})), errs.ErrSchema, `has dropped its tag "unique"`)
	merged := merge(t, next, declare[user](t, tags{"Email": "index"}))
	equal(t, "the space of another index", merged.Entity.IndexSpaces(), []string{"users$2"})
}

func TestATypeThatLacksAStoredFieldDoesNotReadRecordsWhole(t *testing.T) {
	ok(t, register[slimUser](t, nil).ReadableAs(declare[user](t, nil)))
	fails(t, register[user](t, nil).ReadableAs(declare[slimUser](t, nil)), errs.ErrSchema, "field Team: the store has it")
}
