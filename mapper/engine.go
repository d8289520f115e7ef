package mapper

import "github.com/kvmap/kvmap/internal/engine"

func init() {
	engine.Of = func(db any) *engine.DB { return db.(*DB).engine }
}
