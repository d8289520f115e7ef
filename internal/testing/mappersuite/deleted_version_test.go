package mappersuite_test

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestAVersionedPutAfterADeleteSaysSo(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		articles := register[article, int](t, db)
		a := new(article)
		ok(t, articles.Put(t.Context(), a))
		ok(t, articles.Delete(t.Context(), a.ID))
		fails(t, articles.Put(t.Context(), a), mapper.ErrConflict, "version 1", "was deleted")
		fails(t, articles.Put(t.Context(), &article{Version: 3}), mapper.ErrConflict, "version 3", "new record")
	})
}
