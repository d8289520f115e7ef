// Package oldpb has messages from before ProtoReflect, to test the protobuf
// codec on.
package oldpb

// This needs protoc, and protoc-gen-go from github.com/golang/protobuf v1.3.5.
//go:generate protoc --go_out=paths=source_relative:. old.proto
