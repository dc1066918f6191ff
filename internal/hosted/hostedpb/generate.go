// Package hostedpb holds the stored form of the records on a hosted engine.
package hostedpb

//go:generate sh -c "cd ../../.. && protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. internal/hosted/hostedpb/record.proto"
