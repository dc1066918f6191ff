// Package meshpb holds the message that the two ends of a handshake exchange.
package meshpb

// The file is registered under its import path, so that it cannot clash with one of the program's.
//go:generate sh -c "protoc --plugin=protoc-gen-go=`go tool -n protoc-gen-go` -Igithub.com/caucus/caucus/internal/mesh/meshpb=. --go_out=. --go_opt=module=github.com/caucus/caucus/internal/mesh/meshpb hello.proto"
