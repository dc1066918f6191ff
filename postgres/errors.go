package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caucus/caucus/engine"
)

// PostgreSQL's codes of errors.
const (
	readOnly        = "25006"
	notAuthorized   = "28000"
	wrongPassword   = "28P01"
	unknownDatabase = "3D000"
	undefinedSchema = "3F000"
	noPrivilege     = "42501"
	undefinedColumn = "42703"
	undefinedTable  = "42P01"
)

var errStandby = errors.New("the server is a standby; connect to the primary, or list every host in the connection string")

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

func (s *store) explain(err error) error {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if refused {
		err = refusal // without the attempts that came to nothing, such as one with TLS
	}
	switch {
	case hasCode(err, wrongPassword), hasCode(err, notAuthorized):
		return advise(err, "check the user, the password and the server's pg_hba.conf")
	case hasCode(err, unknownDatabase):
		return advise(err, "create it, or name another")
	case hasCode(err, noPrivilege) && !connecting:
		return advise(engine.Denied(err), fmt.Sprintf(`run 'GRANT USAGE ON SCHEMA %s TO %q; GRANT SELECT, INSERT, UPDATE, DELETE ON %[1]s.%[3]s TO %[2]q', or grant only SELECT for status`, s.schema, s.user, tableName))
	case hasCode(err, readOnly), errors.Is(err, pgconn.ErrStandbyConnection):
		return advise(err, "connect to the primary, or list every host in the connection string")
	case hasCode(err, undefinedColumn):
		return advise(err, "the table was not made by Caucus, so add search_path=SCHEMA to the connection string to use another")
	case connecting && !refused:
		return advise(err, "check the host, the port and sslmode")
	}
	return err
}

func (s *store) explainCreation(err error) error {
	switch {
	case hasCode(err, noPrivilege):
		return advise(engine.Denied(err), fmt.Sprintf(`to let Caucus make its table, run 'GRANT CREATE ON SCHEMA %s TO %q', or add search_path=SCHEMA to the connection string`, s.schema, s.user))
	case hasCode(err, undefinedSchema):
		return advise(err, "create it, or name another in search_path")
	}
	return s.explain(err)
}

// advisedError is an error on one line, with its cure. pgx reports each address on a line of its own.
type advisedError struct {
	cause error
	cure  string
}

func advise(cause error, cure string) error { return advisedError{cause, cure} }

func (e advisedError) Error() string {
	return strings.Join(strings.Fields(e.cause.Error()), " ") + "; " + e.cure
}

func (e advisedError) Unwrap() error { return e.cause }
