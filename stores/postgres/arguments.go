package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"
)

// allBinary asks for the binary format for every argument, or for every column.
var allBinary = []int16{pgtype.BinaryFormatCode}

// arguments holds one statement's arguments in wire format. Sending their types too saves the round
// trip in which the server would describe the statement.
type arguments struct {
	types  []uint32 // type OIDs
	values [][]byte // slices of buffer, or nil for NULL
	buffer []byte
}

// encode replaces the arguments, and reuses their memory.
func (a *arguments) encode(typeMap *pgtype.Map, args []any) error {
	a.types = a.types[:0]
	a.values = a.values[:0]
	if a.buffer == nil { // to pgtype, nil is NULL
		a.buffer = make([]byte, 0, 128)
	}
	a.buffer = a.buffer[:0]
	for _, arg := range args {
		oid := typeOf(arg)
		extended, err := typeMap.Encode(oid, pgtype.BinaryFormatCode, arg, a.buffer)
		if err != nil {
			return fmt.Errorf("encode an argument: %w", err)
		}
		var value []byte
		if extended != nil {
			value = extended[len(a.buffer):]
			a.buffer = extended
		}
		a.types = append(a.types, oid)
		a.values = append(a.values, value)
	}
	return nil
}

// typeOf returns the OID of the SQL type as which an argument is sent.
func typeOf(arg any) uint32 {
	switch arg.(type) {
	case []byte:
		return pgtype.ByteaOID
	case [][]byte:
		return pgtype.ByteaArrayOID
	case bool:
		return pgtype.BoolOID
	case []bool:
		return pgtype.BoolArrayOID
	case int32:
		return pgtype.Int4OID
	case []int32:
		return pgtype.Int4ArrayOID
	case int, *int:
		return pgtype.Int8OID
	case []int64:
		return pgtype.Int8ArrayOID
	case string:
		return pgtype.TextOID
	case []string:
		return pgtype.TextArrayOID
	}
	panic(fmt.Sprintf("postgres: no SQL type for %T", arg))
}
