package mappersuite_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestAnUnknownFieldGetsNoGuessThatIsFarOff(t *testing.T) {
	_, db := qMock(t)
	users := qUsers(t, db, 0)
	for name, want := range map[string]string{
		"remarks": "", "x": "", "Zip": "", "Name": "", "Country": "", "Title": "", "": "",
		"email": "Email", "Emial": "Email", "mail": "Email", "Ctiy": "City", "Tag": "Tags", "id": "ID", "Scores": "Score",
	} {
		err := errorOf(users.Where(mapper.Eq(name, 1)).List(t.Context()))
		fails(t, err, mapper.ErrInvalid)
		_, guess, _ := strings.Cut(err.Error(), "did you mean ")
		if strings.TrimSuffix(guess, "?") != want {
			t.Errorf("%q: got %q, want the guess %q", name, err, want)
		}
	}
}

var errRefused = errors.New("connection refused")

// failingStore fails each call with an error of its own while it is down, as a driver does.
type failingStore struct {
	stores.Store
	down bool
}

func (s *failingStore) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if s.down {
		return fmt.Errorf("get: %w", errRefused)
	}
	return s.Store.Get(ctx, keys, visit)
}

func (s *failingStore) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	if s.down {
		return nil, fmt.Errorf("scan: %w", errRefused)
	}
	return s.Store.Scan(ctx, ranges, visit)
}

func (s *failingStore) Commit(ctx context.Context, b *stores.Batch) error {
	if s.down {
		return fmt.Errorf("commit: %w", errRefused)
	}
	return s.Store.Commit(ctx, b)
}

func TestAnOutageInsideUpdateIsReportedOnce(t *testing.T) {
	store := &failingStore{Store: mock.NewStore()}
	db := newDB(t, store)
	bank := txOpen(t, db, 0, 0)
	cards := register[txCard, int](t, db)
	for name, during := range map[string]func(ctx context.Context) error{
		"a get":          func(ctx context.Context) error { return bank.add(ctx, 2, 1) },
		"a query":        func(ctx context.Context) error { return errorOf(bank.Where().List(ctx)) },
		"an auto key":    func(ctx context.Context) error { return cards.Insert(ctx, new(txCard)) },
		"a quoted error": func(ctx context.Context) error { return errors.New("paying: " + bank.add(ctx, 2, 1).Error()) },
		"another error":  func(context.Context) error { return errQUndo },
	} {
		store.down = false
		err := db.Update(t.Context(), func(ctx context.Context) error {
			ok(t, bank.add(ctx, 1, 1))
			store.down = true
			return during(ctx)
		})
		fails(t, err, errRefused)
		if strings.Count(err.Error(), errRefused.Error()) != 1 || errors.Is(err, errQUndo) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// tenths is a number that has a binary and a text form, as decimal types do.
type tenths struct{ n *big.Int }

func (d tenths) MarshalBinary() ([]byte, error) { return d.n.GobEncode() }

func (d *tenths) UnmarshalBinary(b []byte) error {
	d.n = new(big.Int)
	return d.n.GobDecode(b)
}

func (d tenths) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d.%d", d.n.Int64()/10, d.n.Int64()%10), nil
}

type tariff struct {
	_    struct{} `kv:"entity=tariffs"`
	Rate tenths   `kv:"key"`
}

func TestAKeyThatMarshalsItselfIsShownAsItsText(t *testing.T) {
	store, db := qMock(t)
	tariffs := register[tariff, tenths](t, db)
	rate := tenths{big.NewInt(35)}
	fails(t, errorOf(tariffs.Get(t.Context(), rate)), mapper.ErrNotFound, "tariffs 3.5:")
	ok(t, tariffs.Insert(t.Context(), &tariff{Rate: rate}))
	fails(t, tariffs.Insert(t.Context(), &tariff{Rate: rate}), mapper.ErrExists, "tariffs 3.5:")

	damage := stores.Write{Space: "tariffs", Key: storedEntries(t, store, "tariffs")[0].Key, Value: []byte("damaged")}
	ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{damage}}))
	problems, err := db.Verify(t.Context())
	ok(t, err)
	if !strings.Contains(fmt.Sprint(problems), "tariffs 3.5:") {
		t.Errorf("got %v", problems)
	}
}

func TestAMissingTargetIsShownByItsKeysText(t *testing.T) {
	type contract struct {
		_    struct{} `kv:"entity=contracts"`
		ID   int      `kv:"key"`
		Rate tenths   `kv:"ref=tariffs,ondelete=restrict"`
	}
	store, db := qMock(t)
	tariffs := register[tariff, tenths](t, db)
	contracts := register[contract, int](t, db)
	signed := &contract{ID: 1, Rate: tenths{big.NewInt(35)}}
	fails(t, contracts.Put(t.Context(), signed), mapper.ErrInvalid, "refers to tariffs 3.5,")

	ok(t, tariffs.Put(t.Context(), &tariff{Rate: signed.Rate}))
	ok(t, contracts.Put(t.Context(), signed))
	ok(t, store.DropSpace(t.Context(), "tariffs"))
	problems, err := db.Verify(t.Context())
	ok(t, err)
	if !strings.Contains(fmt.Sprint(problems), "refers to tariffs 3.5,") {
		t.Errorf("got %v", problems)
	}
}
