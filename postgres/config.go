package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const validForms = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE with special characters percent-encoded, or host=HOST user=USER password='PASSWORD'"

// ParseConfig parses a connection string as pgx does, but its errors never quote the string, where a
// password that is badly escaped could be anywhere.
func ParseConfig(dsn string) (*pgconn.Config, error) {
	if strings.TrimSpace(dsn) == "" {
		return nil, errors.New("the connection string is empty; give one such as postgres://USER@HOST/DATABASE")
	}
	// Part of such a password would be taken for the host or the database, which messages do name.
	if _, url, isURL := strings.Cut(dsn, "://"); isURL && strings.LastIndex(url, "@") > strings.IndexAny(url, "@/?#") {
		return nil, errors.New("the connection string has an '@' in the wrong place; in a user name or a password, write @ as %40, / as %2F, ? as %3F and # as %23")
	}
	// pgx would take such a URL for one long keyword, and connect to its default server.
	if scheme, _, isURL := strings.Cut(dsn, "://"); isURL && !strings.Contains(scheme, "=") && scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the connection string cannot be used: " + validForms)
	}
	config, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("the connection string cannot be used: %s", parseFault(err))
	}
	if hasStrayPassword(config) {
		return nil, errors.New("the connection string's password has become part of another setting; look for an empty value or a wrong separator before it")
	}
	return config, nil
}

// hasStrayPassword reports whether the password is in a setting that messages name. That happens after
// an empty value, as in "dbname= password=x", and after a separator such as ';'.
func hasStrayPassword(config *pgconn.Config) bool {
	named := slices.AppendSeq([]string{config.Host, config.User, config.Database}, maps.Values(config.RuntimeParams))
	for _, fallback := range config.Fallbacks {
		named = append(named, fallback.Host)
	}
	return slices.ContainsFunc(named, func(value string) bool { return strings.Contains(strings.ToLower(value), "password=") })
}

// parseFault returns as much of pgx's reason as is sure to hold no password.
func parseFault(err error) string {
	message := err.Error()
	for _, setting := range []string{"sslmode", "connect_timeout", "target_session_attrs", "invalid port", "service"} {
		if _, reason, _ := strings.Cut(message, "`: "); strings.Contains(reason, setting) {
			return "check its " + strings.TrimPrefix(setting, "invalid ")
		}
	}
	if strings.Contains(message, "failed to configure TLS") {
		return "check the files that sslrootcert, sslcert and sslkey name"
	}
	return validForms
}

// takeSchema removes search_path from the settings, since a pooler would refuse it, and returns the
// schema that it names. The server's own search path is never used: it may differ from one user or
// pooled session to the next, and two tables would mean two leaders.
func takeSchema(config *pgconn.Config) (string, error) {
	first, _, _ := strings.Cut(config.RuntimeParams["search_path"], ",")
	delete(config.RuntimeParams, "search_path")
	schema := strings.ToLower(cmp.Or(strings.TrimSpace(first), "public"))
	if plain, _ := regexp.MatchString(`^[a-z_][a-z0-9_]*$`, schema); !plain {
		return "", fmt.Errorf("search_path begins with %q; name a schema in letters, digits and '_'", first)
	}
	return schema, nil
}
