// Package builtinpb holds the built-in engine's messages and stored records.
package builtinpb

//go:generate sh -c "cd ../../.. && protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. internal/builtin/builtinpb/*.proto"
