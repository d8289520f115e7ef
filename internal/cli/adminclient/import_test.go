package adminclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/datafile"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

type member struct {
	_     struct{} `kv:"entity=members,changes"`
	ID    int64    `kv:"key,auto"`
	Email string   `kv:"unique"`
	From  string   `kv:"index"`
}

// club is a program with members, on a store that it owns.
type club struct {
	program
	*testing.T
	members *mapper.Collection[member, int64]
	client  *Client
}

func newClub(t *testing.T) club {
	t.Helper()
	t.Parallel()
	store, err := stores.Open(t.Context(), filepath.Join(t.TempDir(), "club.db"), stores.Options{})
	check(t, err)
	p := newProgram(t, store, mapper.Cache(1<<20, 0))
	members, err := mapper.Register[member, int64](t.Context(), p.db)
	check(t, err)
	return club{program: p, T: t, members: members, client: connect(t, p.handler)}
}

// rows is more than one block of an import.
const rows = 5000

// table returns CSV with the emails PREFIX0 and so on.
func table(prefix string) string {
	var text strings.Builder
	text.WriteString("Email,From\n")
	for i := range rows {
		fmt.Fprintf(&text, "%s%d,file\n", prefix, i)
	}
	return text.String()
}

func (c club) importInto(ctx context.Context, flags datafile.Flags, text string, opts dump.Options) (dump.Result, error) {
	file, err := datafile.Open("members.csv", io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), flags, jsondoc.Input{})
	if err != nil {
		return dump.Result{}, err
	}
	return c.client.Import(ctx, nil, file, opts)
}

func (c club) importTable(ctx context.Context, text string, opts dump.Options) (dump.Result, error) {
	return c.importInto(ctx, datafile.Flags{Entity: "members"}, text, opts)
}

// requireMembers checks how many came from a file and from the program, and that the store is sound.
func (c club) requireMembers(imported, own int) {
	c.Helper()
	counts := map[string]int{}
	emails := map[string]bool{}
	all, err := c.members.Where().List(c.Context())
	check(c.T, err)
	for _, m := range all {
		counts[m.From]++
		emails[m.Email] = true
	}
	if counts["file"] != imported || counts["program"] != own || len(emails) != len(all) {
		c.Errorf("the members are from %v, with %d emails: want %d and %d", counts, len(emails), imported, own)
	}
	report, err := c.db.Verify(c.Context())
	if err != nil || len(report) > 0 {
		c.Errorf("Verify gives %+v, %v", report, err)
	}
}

func (c club) unfinished() int {
	c.Helper()
	imports, err := untyped.Imports(c.Context(), (*engine.DB)(c.db).Core())
	check(c.T, err)
	return len(imports)
}

// afterFirstBatch calls fn once, between an import's first commit and its second.
func (c club) afterFirstBatch(fn func()) {
	var called atomic.Bool
	c.members.OnWrite(func(ctx context.Context, _, next *member) error {
		if next != nil && next.From == "file" {
			mapper.AfterCommit(ctx, func() {
				if !called.Swap(true) {
					fn()
				}
			})
		}
		return nil
	})
}

func (c club) put(m member) {
	m.From = "program"
	if err := c.members.Put(c.Context(), &m); err != nil {
		c.Error(err)
	}
}

func TestAnImportBesideAWriterOfTheSameAutoKeysAndUniqueValues(t *testing.T) {
	c := newClub(t)
	var writer sync.WaitGroup
	var done atomic.Bool
	own := 1
	c.afterFirstBatch(func() { // the index was empty when the import began
		c.put(member{Email: fmt.Sprint("a", rows-1)})
		writer.Go(func() {
			for i := rows - 2; i >= 0 && !done.Load(); i-- {
				err := c.members.Put(t.Context(), &member{Email: fmt.Sprint("a", i), From: "program"})
				if err == nil {
					own++
				} else if !errors.Is(err, mapper.ErrExists) {
					t.Error(err)
				}
			}
		})
	})
	skips := 0
	written := 0
	result, err := c.importTable(t.Context(), table("a"), dump.Options{
		Skip: func(error) { skips++ },
		Progress: func(stage string, n int) {
			if stage == "written" {
				written += n
			}
		},
	})
	done.Store(true)
	writer.Wait()
	check(t, err)
	if result != (dump.Result{Imported: rows - own, Skipped: own}) || skips != own || written != rows-own {
		t.Errorf("got %+v, %d skips and a progress of %d, beside %d writes", result, skips, written, own)
	}
	c.requireMembers(rows-own, own)
}

func TestTheProgramTakesNoAutoKeyThatAnImportHasYetToWrite(t *testing.T) {
	c := newClub(t)
	c.put(member{Email: "first"}) // the program now holds a block of keys
	c.afterFirstBatch(func() { c.put(member{Email: "second"}) })
	text := "ID,Email,From\n"
	for id := rows + 1; id > 1; id-- {
		text += fmt.Sprintf("%d,a%[1]d,file\n", id)
	}
	_, err := c.importTable(t.Context(), text, dump.Options{Replace: true})
	check(t, err)
	c.requireMembers(rows, 2)
}

func TestTheProgramsCacheAndWatchersSeeAnImport(t *testing.T) {
	ctx := t.Context()
	c := newClub(t)
	c.put(member{Email: "old"})
	for c.db.CacheStats().Hits == 0 {
		_, err := c.members.Get(ctx, 1)
		check(t, err)
	}
	cursor, err := c.members.Position(ctx)
	check(t, err)
	_, err = c.importTable(ctx, "ID,Email\n1,new\n", dump.Options{Replace: true})
	check(t, err)
	if m, err := c.members.Get(ctx, 1); err != nil || m.Email != "new" {
		t.Errorf("the program reads %+v, %v", m, err)
	}
	for change, err := range c.members.Watch(ctx, cursor) {
		if err != nil || change.New.Email != "new" {
			t.Errorf("the watcher got %+v, %v", change, err)
		}
		break
	}
}

func TestAHookCanRefuseAnImport(t *testing.T) {
	c := newClub(t)
	c.members.OnWrite(func(_ context.Context, _, next *member) error {
		if next != nil && next.Email == "a4500" {
			return fmt.Errorf("%w: banned", mapper.ErrConflict)
		}
		return nil
	})
	_, err := c.importTable(t.Context(), table("a"), dump.Options{})
	if !errors.Is(err, errs.ErrConflict) || !strings.Contains(err.Error(), "banned") || !strings.Contains(err.Error(), "line 4502") {
		t.Errorf("got %v", err)
	}
	c.requireMembers(0, 0)
}

type guest struct {
	_     struct{} `kv:"entity=guests"`
	ID    int64    `kv:"key,auto"`
	Email string
}

func (g *guest) Validate() error {
	g.Email = strings.ToLower(g.Email)
	if !strings.Contains(g.Email, "@") {
		return errors.New("the email has no @")
	}
	return nil
}

func TestValidateTidiesOrRefusesAnImportedRecord(t *testing.T) {
	ctx := t.Context()
	c := newClub(t)
	guests, err := mapper.Register[guest, int64](ctx, c.db)
	check(t, err)
	var skipped error
	skip := func(err error) { skipped = err }
	result, err := c.importInto(ctx, datafile.Flags{Entity: "guests"}, "ID,Email\n1,Ada@Example.com\n2,bob\n", dump.Options{Skip: skip})
	check(t, err)
	if result != (dump.Result{Imported: 1, Skipped: 1}) || !strings.HasPrefix(fmt.Sprint(skipped), "line 3: ") {
		t.Errorf("got %+v, and skipped %v", result, skipped)
	}
	if ada, err := guests.Get(ctx, 1); err != nil || ada.Email != "ada@example.com" {
		t.Errorf("the program reads %+v, %v", ada, err)
	}
}

func TestTwoImportsAtOnce(t *testing.T) {
	c := newClub(t)
	resume := make(chan struct{})
	paused := make(chan struct{})
	c.afterFirstBatch(func() {
		close(paused)
		<-resume
	})
	var imports sync.WaitGroup
	var errFirst, errOther, errSame error
	imports.Go(func() { _, errFirst = c.importTable(t.Context(), table("a"), dump.Options{}) })
	<-paused
	// Each of the later ones has seen the first as unfinished once the program has read a block of it.
	var begun sync.WaitGroup
	later := func(prefix string, err *error) {
		begun.Add(1)
		var reads atomic.Int32
		imports.Go(func() {
			_, *err = c.importTable(t.Context(), table(prefix), dump.Options{Progress: func(stage string, _ int) {
				if stage == "read" && reads.Add(1) == 2 { // the command reports the first
					begun.Done()
				}
			}})
		})
	}
	later("b", &errOther)
	later("a", &errSame)
	begun.Wait()
	close(resume)
	imports.Wait()
	if errFirst != nil || errOther != nil || !errors.Is(errSame, errs.ErrConflict) {
		t.Errorf("the first gives %v, another %v, and the same again %v", errFirst, errOther, errSame)
	}
	c.requireMembers(2*rows, 0)
}

func TestOneOfTwoImportsCreatesAnEntity(t *testing.T) {
	c := newClub(t)
	results := make(chan error)
	for _, prefix := range []string{"a", "b"} {
		go func() {
			_, err := c.importInto(t.Context(), datafile.Flags{Entity: "guests", Create: true}, table(prefix), dump.Options{})
			results <- err
		}()
	}
	first, second := <-results, <-results
	if (first == nil) == (second == nil) || !errors.Is(errors.Join(first, second), dump.ErrEntityExists) {
		t.Errorf("got %v and %v", first, second)
	}
}

func TestTakingAnImportBackLeavesTheProgramsWrites(t *testing.T) {
	ctx := t.Context()
	c := newClub(t)
	c.put(member{ID: 1, Email: "restored"})
	c.put(member{ID: 2, Email: "changed"})
	c.put(member{ID: 3, Email: "deleted"})
	c.afterFirstBatch(func() {
		c.put(member{ID: 2, Email: "changed again"})
		c.put(member{Email: fmt.Sprint("a", rows)})
		if err := c.members.Delete(ctx, 3); err != nil {
			t.Error(err)
		}
	})
	text := "ID,Email,From\n"
	for id := 1; id <= rows; id++ {
		text += fmt.Sprintf("%d,a%[1]d,file\n", id)
	}
	_, err := c.importTable(ctx, text, dump.Options{Replace: true})
	if !errors.Is(err, errs.ErrExists) || !strings.Contains(err.Error(), "line 5001") || !strings.Contains(err.Error(), "stay imported, 1 in all") {
		t.Errorf("got %v", err)
	}
	c.requireMembers(0, 3)
	if _, err := c.members.Get(ctx, 3); !errors.Is(err, mapper.ErrNotFound) {
		t.Errorf("the deleted member gives %v", err)
	}
}

type card struct {
	_        struct{} `kv:"entity=cards"`
	ID       int      `kv:"key"`
	MemberID int64    `kv:"ref=members,ondelete=cascade"`
}

func TestTakingAnImportBackKeepsWhatTheProgramRefersTo(t *testing.T) {
	ctx := t.Context()
	c := newClub(t)
	cards, err := mapper.Register[card, int](ctx, c.db)
	check(t, err)
	c.afterFirstBatch(func() {
		if err := cards.Put(ctx, &card{ID: 1, MemberID: 2}); err != nil {
			t.Error(err)
		}
	})
	_, err = c.importTable(ctx, table("a")+"a0,file\n", dump.Options{})
	if !errors.Is(err, errs.ErrExists) || !strings.Contains(err.Error(), "stay imported, 1 in all") {
		t.Errorf("got %v", err)
	}
	c.requireMembers(1, 0)
	_, err = cards.Get(ctx, 1)
	check(t, err)
}

// interruptible gives the club a client whose import waits after its first batch, for cut and then for the program to notice.
func (c *club) interruptible(cut func(*httptest.Server), noticed func(*http.Request) bool) (served *sync.WaitGroup) {
	served = new(sync.WaitGroup)
	ended := make(chan struct{})
	end := sync.OnceFunc(func() { close(ended) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		defer served.Done()
		if noticed(r) {
			context.AfterFunc(r.Context(), end)
		}
		c.handler.ServeHTTP(w, r)
	}))
	c.Cleanup(server.Close)
	client, err := New(server.URL, c.client.token, false)
	check(c.T, err)
	c.Cleanup(client.Close)
	c.client = client
	c.afterFirstBatch(func() {
		cut(server)
		<-ended
	})
	return served
}

func isCall(name string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.URL.Path == adminwire.Dir+name }
}

func TestAnInterruptedImportIsTakenBackAndSaysSo(t *testing.T) {
	c := newClub(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c.interruptible(func(*httptest.Server) { interrupt() }, isCall(adminwire.StopImport.Name))
	_, err := c.importTable(ctx, table("a"), dump.Options{})
	if !errors.Is(err, context.Canceled) || !strings.HasSuffix(err.Error(), "nothing was imported") {
		t.Errorf("got %v", err)
	}
	c.requireMembers(0, 0)
}

func TestTheImportOfAClientThatDiesIsTakenBack(t *testing.T) {
	c := newClub(t)
	served := c.interruptible((*httptest.Server).CloseClientConnections, isCall(adminwire.Import.Name))
	if _, err := c.importTable(t.Context(), table("a"), dump.Options{}); !errors.Is(err, errs.ErrUnknownOutcome) {
		t.Errorf("got %v", err)
	}
	served.Wait()
	c.requireMembers(0, 0)
	if n := c.unfinished(); n > 0 {
		t.Errorf("%d imports are unfinished", n)
	}
}

func TestAnImportThatCouldNotBeTakenBackIsResumed(t *testing.T) {
	c := newClub(t)
	var failing atomic.Bool
	c.afterFirstBatch(func() { failing.Store(true) })
	c.members.OnWrite(func(context.Context, *member, *member) error {
		if failing.Load() {
			return errors.New("out of order")
		}
		return nil
	})
	if _, err := c.importTable(t.Context(), table("a"), dump.Options{}); err == nil || c.unfinished() != 1 {
		t.Fatalf("got %v", err)
	}
	failing.Store(false)
	result, err := c.importTable(t.Context(), table("a"), dump.Options{})
	if err != nil || result.Earlier == 0 || c.unfinished() != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
	c.requireMembers(rows, 0)
}

func TestUploadsAreLimitedAndMustBeWhole(t *testing.T) {
	ctx := t.Context()
	c := newClub(t)
	upload := func(id string, offset int64) error {
		_, err := Do(ctx, c.client, adminwire.Upload, adminwire.UploadRequest{ID: id, Offset: offset, Data: []byte("part")})
		return err
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		check(t, upload(id, 0))
	}
	if err := upload("e", 0); !errors.Is(err, errs.ErrUnavailable) {
		t.Errorf("a fifth upload gives %v", err)
	}
	if err := upload("a", 5); !errors.Is(err, adminwire.ErrNoUpload) {
		t.Errorf("a gap gives %v", err)
	}
	if _, err := c.client.importUpload(ctx, "a", dump.Options{}); !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("a malformed upload gives %v", err)
	}
	check(t, upload("e", 0))
}
