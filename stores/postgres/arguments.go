package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// allBinary asks for the binary format for every argument, or for every column.
var allBinary = []int16{pgtype.BinaryFormatCode}

// maxKeptBuffer is the most memory for arguments that a connection keeps between requests.
const maxKeptBuffer = 1 << 20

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
		extended, err := appendArgument(a.buffer, typeMap, oid, arg)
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

// trim frees the memory if a large request has grown it.
func (a *arguments) trim() {
	if cap(a.buffer) > maxKeptBuffer {
		*a = arguments{}
	}
}

// appendArgument appends an argument in binary format, or returns nil for NULL. It encodes the
// arrays of keys, values and expiries itself, since pgtype allocates for each element.
func appendArgument(buffer []byte, typeMap *pgtype.Map, oid uint32, arg any) ([]byte, error) {
	switch array := arg.(type) {
	case byteaArray:
		return appendByteaArray(buffer, array), nil
	case []int64:
		return appendBigintArray(buffer, array), nil
	}
	return typeMap.Encode(oid, pgtype.BinaryFormatCode, arg, buffer)
}

// appendArrayHeader starts an array of one dimension. Each element follows as its length and its bytes.
func appendArrayHeader(buffer []byte, elementType uint32, length int) []byte {
	const (
		dimensions = 1
		flags      = 0 // the server finds the NULLs itself
		firstIndex = 1
	)
	for _, field := range [...]uint32{dimensions, flags, elementType, uint32(length), firstIndex} {
		buffer = binary.BigEndian.AppendUint32(buffer, field)
	}
	return buffer
}

func appendByteaArray(buffer []byte, array byteaArray) []byte {
	const nullLength = 1<<32 - 1
	size := 0
	for _, element := range array {
		size += 4 + len(element)
	}
	buffer = appendArrayHeader(buffer, pgtype.ByteaOID, len(array))
	buffer = slices.Grow(buffer, size)
	for _, element := range array {
		length := uint32(len(element))
		if element == nil {
			length = nullLength
		}
		buffer = binary.BigEndian.AppendUint32(buffer, length)
		buffer = append(buffer, element...)
	}
	return buffer
}

func appendBigintArray(buffer []byte, array []int64) []byte {
	buffer = appendArrayHeader(buffer, pgtype.Int8OID, len(array))
	for _, element := range array {
		buffer = binary.BigEndian.AppendUint32(buffer, 8)
		buffer = binary.BigEndian.AppendUint64(buffer, uint64(element))
	}
	return buffer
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
	case int, *int, int64:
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
