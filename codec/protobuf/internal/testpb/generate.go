// Package testpb has the messages that the protobuf codec is tested on.
package testpb

// This needs protoc 27 or later, and protoc-gen-go from google.golang.org/protobuf.
//go:generate protoc --go_out=. --go_opt=paths=source_relative proto2.proto proto3.proto opaque.proto
