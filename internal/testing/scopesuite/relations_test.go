package scopesuite_test

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// A user leads back to users directly, through a team, and through a post.
type user struct {
	_         struct{} `kv:"entity=users"`
	ID        int64    `kv:"key,auto"`
	Tenant    string
	Email     *string `kv:"unique"`
	Version   int     `kv:"version"`
	BossID    int64   `kv:"ref=users,ondelete=cascade"`
	Boss      *user   `kv:"join=BossID"`
	Staff     []*user `kv:"backref=BossID"`
	Newest    []*user `kv:"backref=BossID,order=-ID,limit=1"`
	MentorID  int64   `kv:"ref=users,ondelete=restrict"`
	BuddyID   int64   `kv:"ref=users,ondelete=unlink"`
	TwinID    int64   `kv:"ref=users,unique"`
	TwinOf    *user   `kv:"backref=TwinID"`
	FriendIDs []int64 `kv:"ref=users"`
	Friends   []*user `kv:"join=FriendIDs"`
	TeamID    int64   `kv:"ref=teams,index"`
	Team      *team   `kv:"join=TeamID"`
	Posts     []*post `kv:"backref=AuthorID"`
	PinnedID  int64   `kv:"ref=posts,ondelete=cascade"`
}

type team struct {
	_       struct{} `kv:"entity=teams"`
	ID      int64    `kv:"key"`
	Tenant  string
	Members lazy.Many[user] `kv:"backref=TeamID"`
	Cards   []*userCard     `kv:"backref=TeamID"`
}

// userCard is another Go type of the entity, and lacks the field of the scope.
type userCard struct {
	_      struct{} `kv:"entity=users"`
	ID     int64    `kv:"key,auto"`
	TeamID int64    `kv:"ref=teams,index"`
}

type post struct {
	_        struct{} `kv:"entity=posts"`
	ID       int64    `kv:"key"`
	AuthorID int64    `kv:"ref=users,ondelete=cascade"`
	EditorID int64    `kv:"ref=users,ondelete=restrict"`
}

// office has user 1 and user 2 in its scope, and user 7771 outside.
type office struct {
	db        *mapper.DB
	all, mine *mapper.Collection[user, int64]
	teams     *mapper.Collection[team, int64]
	posts     *mapper.Collection[post, int64]
}

func eachOffice(t *testing.T, test func(t *testing.T, o office)) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) { test(t, newOffice(t, newDB(t, place.Open(t)))) })
}

func newOffice(t *testing.T, db *mapper.DB) office {
	o := office{db: db, all: register[user](t, db), teams: register[team](t, db), posts: register[post](t, db)}
	o.mine = o.all.Scope(mapper.Eq("Tenant", "mine"))
	ok(t, o.teams.Put(t.Context(), &team{ID: 1, Tenant: "shared"}))
	ok(t, o.all.Put(t.Context(),
		&user{ID: 1, Tenant: "mine", TeamID: 1, FriendIDs: []int64{7771, 2}},
		&user{ID: 2, Tenant: "mine", TeamID: 1, BossID: 1},
		&user{ID: 7771, Tenant: "theirs", TeamID: 1, Email: new("taken")}))
	return o
}

// changeOutsider changes the user 7771, who is outside the scope.
func (o office) changeOutsider(t *testing.T, change func(*user)) *user {
	t.Helper()
	return must(o.all.Modify(t.Context(), 7771, func(u *user) error {
		change(u)
		return nil
	}))(t)
}

func idsOf(users []*user) []int64 {
	ids := []int64{}
	for _, u := range users {
		ids = append(ids, u.ID)
	}
	return ids
}

func TestRelationsBackToTheEntityLeaveOutRecordsOutside(t *testing.T) {
	eachOffice(t, func(t *testing.T, o office) {
		ctx := t.Context()
		o.changeOutsider(t, func(u *user) {
			u.BossID = 1
			u.TwinID = 1
		})
		u := must(o.mine.With("Staff", "Newest", "Friends", "TwinOf", "Team.Cards").Get(ctx, 1))(t)
		equal(t, idsOf(u.Staff), []int64{2})
		equal(t, idsOf(u.Newest), []int64{2})
		equal(t, idsOf(u.Friends), []int64{2})
		equal(t, u.TwinOf, nil)
		equal(t, u.Team.Tenant, "shared")
		equal(t, u.Team.Cards, []*userCard{{ID: 1, TeamID: 1}, {ID: 2, TeamID: 1}})
		equal(t, idsOf(must(u.Team.Members.Get(ctx))(t)), []int64{1, 2})

		for _, cond := range []mapper.Cond{
			mapper.Has("Staff", mapper.Eq("Tenant", "theirs")),
			mapper.Has("Friends", mapper.Eq("ID", 7771)),
			mapper.Has("Team.Members", mapper.Eq("Email", "taken")),
			mapper.Has("Team", mapper.Has("Cards", mapper.Gt("ID", 2))),
			mapper.Eq("TwinOf.Tenant", "theirs"),
		} {
			equal(t, must(o.all.Where(cond).Exists(ctx))(t), true)
			equal(t, must(o.mine.Where(cond).Exists(ctx))(t), false)
			equal(t, must(o.mine.Where(mapper.Not(cond)).Count(ctx))(t), 2)
		}
		type twin struct {
			Of *string `kv:"from=TwinOf.Tenant"`
		}
		equal(t, must(mapper.Select[twin](ctx, o.mine.Where()))(t), []twin{{}, {}})

		// The collection that the scope was made from is as it was.
		equal(t, idsOf(must(o.all.With("Staff").Get(ctx, 1))(t).Staff), []int64{2, 7771})
	})
}

func TestAJoinThatLacksARecordOutsideCanBeWrittenBack(t *testing.T) {
	eachOffice(t, func(t *testing.T, o office) {
		u := must(o.mine.With("Friends").Get(t.Context(), 1))(t)
		ok(t, o.mine.Put(t.Context(), u))
		equal(t, must(o.all.Get(t.Context(), 1))(t).FriendIDs, []int64{7771, 2})
	})
}

func TestSavingChangesNoRecordOutside(t *testing.T) {
	eachOffice(t, func(t *testing.T, o office) {
		ctx := t.Context()
		before := must(o.all.Where().List(ctx))(t)
		saving := o.mine.Saving("Staff", "Boss", "Team.Members", "Team.Cards", "Posts")
		members := &team{ID: 2}
		members.Members.Set([]*user{{ID: 7771, Tenant: "mine", Version: 1}})
		for _, u := range []*user{
			{Staff: []*user{{ID: 7771, Tenant: "mine", Version: 1}}},
			{Staff: []*user{{ID: 7771, Tenant: "mine", Version: 5, BossID: 2}}},
			{Staff: []*user{{Tenant: "other"}}},
			{Boss: &user{ID: 7771, Tenant: "theirs", TeamID: 1, Email: new("taken"), Version: 1}},
			{Team: members},
			{Team: &team{ID: 2, Cards: []*userCard{{ID: 7771}}}},
			{Posts: []*post{{ID: 1, EditorID: 7771}}},
		} {
			u.ID = 3
			u.Tenant = "mine"
			fails(t, saving.Put(ctx, u), mapper.ErrConstraint, "")
			fails(t, saving.Insert(ctx, u), mapper.ErrConstraint, "")
		}
		equal(t, must(o.all.Where().List(ctx))(t), before)

		// A type that lacks the field keeps it, and so stays inside.
		ok(t, saving.Put(ctx, &user{ID: 3, Tenant: "mine", Team: &team{ID: 2, Cards: []*userCard{{ID: 2, TeamID: 2}}}}))
		equal(t, must(o.mine.Get(ctx, 2))(t).TeamID, 2)
	})
}

func TestARecordOutsideIsNoTargetOfAReference(t *testing.T) {
	eachOffice(t, func(t *testing.T, o office) {
		ctx := t.Context()
		fails(t, o.mine.Put(ctx, &user{Tenant: "mine", BossID: 7771}), mapper.ErrConstraint, "users 7771, which does not exist")
		fails(t, o.mine.Put(ctx, &user{Tenant: "mine", BossID: 7772}), mapper.ErrConstraint, "users 7772, which does not exist")
		ok(t, o.mine.Put(ctx, &user{Tenant: "mine", BossID: 2, FriendIDs: []int64{7771, 7772}}))
	})
}

func TestADeleteThatWouldChangeARecordOutsideIsRefused(t *testing.T) {
	eachOffice(t, func(t *testing.T, o office) {
		ctx := t.Context()
		ok(t, o.posts.Put(ctx, &post{ID: 1, AuthorID: 2}))
		deletes := []func() error{
			func() error { return o.mine.Delete(ctx, 1) },
			func() error { return errorOf(o.mine.Where(mapper.Eq("ID", 1)).Delete(ctx)) },
			func() error {
				return o.db.Update(ctx, func(ctx context.Context) error { return o.mine.Delete(ctx, 1) })
			},
		}
		for _, c := range []struct {
			outside user
			want    error
		}{
			{user{BossID: 1}, mapper.ErrConstraint},
			{user{BossID: 2}, mapper.ErrConstraint},
			{user{BuddyID: 2}, mapper.ErrConstraint},
			{user{PinnedID: 1}, mapper.ErrConstraint},
			{user{MentorID: 2}, mapper.ErrReferenced},
		} {
			outside := o.changeOutsider(t, func(u *user) {
				u.BossID = c.outside.BossID
				u.BuddyID = c.outside.BuddyID
				u.PinnedID = c.outside.PinnedID
				u.MentorID = c.outside.MentorID
			})
			for _, remove := range deletes {
				failsQuietly(t, remove(), c.want)
			}
			equal(t, must(o.all.Get(ctx, 7771))(t), outside)
			equal(t, must(o.all.Where().Count(ctx))(t), 3)
		}

		o.changeOutsider(t, func(u *user) { u.MentorID = 0 })
		ok(t, o.mine.Put(ctx, &user{ID: 3, Tenant: "mine", BuddyID: 2}))
		ok(t, o.mine.Delete(ctx, 1, 7771))
		equal(t, idsOf(must(o.all.Where(mapper.Eq("BuddyID", 0)).List(ctx))(t)), []int64{3, 7771})
		equal(t, must(o.posts.Where().Count(ctx))(t), 0)
	})
}

func TestEachDeleteOfATransactionKeepsToItsOwnScope(t *testing.T) {
	o := newOffice(t, newDB(t, mock.NewStore()))
	ok(t, o.all.Put(t.Context(), &user{ID: 7772, Tenant: "theirs", BossID: 7771}))
	ok(t, o.db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, o.mine.Delete(ctx, 1))
		return o.all.Scope(mapper.Eq("Tenant", "theirs")).Delete(ctx, 7771)
	}))
	equal(t, must(o.all.Where().Count(t.Context()))(t), 0)
}

func TestAUniqueClashNamesNoOtherRecord(t *testing.T) {
	eachOffice(t, func(t *testing.T, o office) {
		failsQuietly(t, o.mine.Insert(t.Context(), &user{ID: 3, Tenant: "mine", Email: new("taken")}), mapper.ErrExists)
		fails(t, o.all.Insert(t.Context(), &user{ID: 3, Email: new("taken")}), mapper.ErrExists, "users 7771")
	})
}
