// Package shoppb has the example's messages.
package shoppb

// This needs protoc, and protoc-gen-go from google.golang.org/protobuf.
//go:generate protoc --go_out=. --go_opt=paths=source_relative shop.proto
