// Package electionpb holds the stored and sent form of the table of elections.
package electionpb

//go:generate sh -c "cd ../../.. && protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. internal/election/electionpb/election.proto"
