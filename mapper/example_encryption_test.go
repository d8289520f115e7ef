package mapper_test

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/kvmap/kvmap/mapper"
)

func ExampleEncryptionKeys() {
	type Patient struct {
		_     struct{} `kv:"entity=patients,encrypt"`
		ID    int64    `kv:"key,auto"`
		Notes string
	}
	ctx := context.Background()
	key := make([]byte, 32) // a real program loads its key from a secret store
	_, _ = rand.Read(key)
	db, _ := mapper.Open(ctx, "mem:", mapper.EncryptionKeys(key))
	defer db.Close()

	patients, _ := mapper.Register[Patient, int64](ctx, db)
	_ = patients.Put(ctx, &Patient{Notes: "allergic to penicillin"})
	patient, _ := patients.Get(ctx, 1)
	fmt.Println(patient.Notes)
	// Output: allergic to penicillin
}
