package db

import (
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// A Credential is one of V2's logins.
type Credential struct {
	ID       string
	Provider string
	// Value holds the secret.
	Value rawjson.Value
}

// Credentials returns V2's logins. Of a provider's, the one in use comes last.
func Credentials(env environ.Env) ([]Credential, error) {
	const statement = "SELECT id, ifnull(integration_id, ''), value FROM credential ORDER BY active, time_created, id"
	return query(Path(env), statement, func(c *Credential) []any {
		return []any{&c.ID, &c.Provider, (*[]byte)(&c.Value)}
	})
}

// SaveCredential adds a login, or gives the one with that id a new value.
func SaveCredential(env environ.Env, c Credential) error {
	const statement = `INSERT INTO credential (id, integration_id, label, value, time_created, time_updated)
		VALUES (?1, ?2, 'default', ?3, ?4, ?4) ON CONFLICT (id) DO UPDATE SET value = ?3, time_updated = ?4`
	return execute(Path(env), statement, c.ID, c.Provider, string(c.Value), time.Now().UnixMilli())
}

// DeleteCredential removes a login.
func DeleteCredential(env environ.Env, id string) error {
	return execute(Path(env), "DELETE FROM credential WHERE id = ?", id)
}
