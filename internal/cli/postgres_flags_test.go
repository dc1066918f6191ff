package cli

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"
)

func TestTheCommandGetsNoPasswordOfTheEngine(t *testing.T) {
	t.Setenv("PGPASSWORD", "inherited")
	env := []string{"CAUCUS_DSN=postgres://me:own@127.0.0.1/db", "CAUCUS_PASSWORD=own", "PGPASSWORD=inherited"}
	for _, c := range []struct {
		args []string
		want []string
	}{
		{[]string{"--dsn", "postgres://me@127.0.0.1/db"}, nil},
		{[]string{"--dsn", "postgres://me:own@127.0.0.1/db"}, env[2:]},
		{[]string{"--dsn", "postgres://me@127.0.0.1/db", "--password", "own"}, env[2:]},
		{nil, env[2:]},
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		new(engineFlags).register(flags)
		if err := flags.Parse(c.args); err != nil {
			t.Fatal(err)
		}
		if got := withoutSettings(slices.Clone(env), flags); !slices.Equal(got, c.want) {
			t.Errorf("with %q the command gets %q, want %q", c.args, got, c.want)
		}
	}
}
