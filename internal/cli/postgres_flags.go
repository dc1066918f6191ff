package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/postgres"
)

// openPostgres returns the engine for a connection string. Password, if given, replaces the string's.
func openPostgres(dsn, password string) (caucus.Engine, error) {
	if dsn == "" {
		return nil, usageErrorf("--dsn is missing; give one such as postgres://USER@HOST/DATABASE, best as CAUCUS_DSN if it holds a password")
	}
	config, err := postgres.ParseConfig(dsn)
	if err != nil {
		return nil, usageErrorf("--dsn: %w", err)
	}
	config.Password = cmp.Or(password, config.Password)
	return postgres.FromConfig(config), nil
}

// isOwnPGPassword reports whether an entry of the environment is a PGPASSWORD with which Caucus logs
// in. If Caucus was given its password in another way, the variable must be meant for the command.
func isOwnPGPassword(entry string, flags *pflag.FlagSet) bool {
	password, isPassword := strings.CutPrefix(entry, "PGPASSWORD=")
	dsn, _ := flags.GetString("dsn") // a command that lacks the flags has no engine
	given, _ := flags.GetString("password")
	if !isPassword || dsn == "" || given != "" {
		return false
	}
	config, err := postgres.ParseConfig(dsn)
	inDSN := strings.Contains(dsn, ":"+password+"@") || strings.Contains(dsn, "password=")
	return err != nil || config.Password == password && !inDSN
}
