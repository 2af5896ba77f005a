package v2

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// V2 (2.2.5) keeps logins in its database. It reads V1's auth.json once, and only while it migrates
// a database (anomalyco/opencode#40920). So we copy the logins of the user's own OpenCode into the
// database that our V2 uses, and keep the copies in step. Its `auth import` can only add, which is
// why this writes to the table.
//
// A provider may retire a refresh token once it has been used. So when our V2 renews a copy, the
// new token goes back to the original: otherwise we would log the user's own OpenCode out.

// copyPrefix begins the id of a login that we have added.
const copyPrefix = "cred_ora_"

// An original is a login of the user's own OpenCode.
type original struct {
	// value is in V2's form.
	value rawjson.Value
	// renew stores the tokens of a newer value.
	renew func(value rawjson.Value) error
}

// A link ties an original to its copy.
type link struct {
	// Copy is the credential's id, or "" if the database has a login of its own for that provider.
	Copy string `json:"copy,omitempty"`
	// Seen is a digest of the original when they were last in step.
	Seen string `json:"seen"`
}

// Logins are the database's, and those that it is about to be given.
func (rules) Logins(env environ.Env) (logins config.Logins, err error) {
	theirs, _ := originals(env) // A file that V2 does not read is no fault of V2's.
	for _, provider := range slices.Sorted(maps.Keys(theirs)) {
		logins.List = append(logins.List, config.Login{Provider: provider, Value: theirs[provider].value})
	}
	stored, err := db.Credentials(env)
	for _, c := range stored {
		if secretOf(c.Value) != secretOf(theirs[c.Provider].value) {
			logins.List = append(logins.List, config.Login{Provider: c.Provider, Value: c.Value})
		}
	}
	return logins, err
}

// originals returns the logins of the user's own OpenCode, by provider. Env names the database
// that our V2 uses. With an error, some may be missing.
func originals(env environ.Env) (map[string]original, error) {
	found := map[string]original{}
	inFile, source := config.LoginsInFile(env.Without(config.LoginsVariable))
	for _, login := range inFile.List {
		provider := login.Provider
		if value := fromV1(provider, login.Value); value != nil {
			found[provider] = original{
				value, func(value rawjson.Value) error { return renewInFile(source, provider, value) },
			}
		}
	}
	if !isOwn(env) {
		return found, inFile.Fault
	}
	// The user may have installed a V2 of their own since we made our database.
	theirs := env.Without(db.Variable)
	stored, err := db.Credentials(theirs)
	for _, c := range stored {
		found[c.Provider] = original{c.Value, func(value rawjson.Value) error {
			return db.SaveCredential(theirs, db.Credential{ID: c.ID, Provider: c.Provider, Value: value})
		}}
	}
	return found, cmp.Or(err, inFile.Fault)
}

// fromV1 returns an entry of auth.json as V2 stores it, or nil for a kind that V2 has no row for.
func fromV1(provider string, login rawjson.Value) rawjson.Value {
	value := rawjson.Value("{}")
	take := func(from string, to ...string) {
		if member := login.Get(from); !member.IsNull() {
			value = value.With(member, to...)
		}
	}
	switch login.Get("type").Text() {
	case "api":
		value = value.With(rawjson.Encode("key"), "type")
		take("key", "key")
		take("metadata", "metadata")
	case "oauth":
		methods := map[string]string{
			"openai":         "chatgpt-browser",
			"github-copilot": "device",
			"opencode":       "device",
			"xai":            "device",
		}
		value = value.With(rawjson.Encode("oauth"), "type").With(rawjson.Encode(cmp.Or(methods[provider], "oauth")),
			"methodID")
		for _, name := range tokenFields {
			take(name, name)
		}
		take("accountId", "metadata", "accountID")
		take("enterpriseUrl", "metadata", "enterpriseUrl")
	}
	if secretOf(value) == "" {
		return nil
	}
	return value
}

var tokenFields = []string{"refresh", "access", "expires"}

// secretOf returns the part of a login that lasts.
func secretOf(value rawjson.Value) string {
	return cmp.Or(value.Get("key").Text(), value.Get("refresh").Text(), value.Get("access").Text())
}

func digestOf(value rawjson.Value) string { return fmt.Sprintf("%x", sha256.Sum256(value)) }

// renewInFile changes nothing of auth.json but one login's tokens.
func renewInFile(path, provider string, value rawjson.Value) error {
	content, err := config.ReadFile(path)
	logins := rawjson.Value(bytes.TrimSpace(config.DecodeText(content)))
	if !logins.Get(provider).IsObject() { // It has just been removed.
		return err
	}
	for _, name := range tokenFields {
		logins = logins.With(value.Get(name), provider, name)
	}
	return config.ReplaceFile(path, logins)
}

// syncLogins implements [opencode.Generation].
func syncLogins(l *opencode.Launcher, cli locate.CLI) error {
	env := l.DatabaseEnv(cli)
	name := fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(db.Path(env))))
	file := state.File[map[string]link]{Path: filepath.Join(l.StateDir, "logins", name), Format: 1}
	theirs, err := originals(env)
	if err != nil || len(theirs) == 0 && !file.Exists() {
		return err
	}
	if tables, err := db.ReadTables(env); !tables.OfV2() {
		return err
	}
	err = file.Update(func(links *map[string]link) error {
		// Another process may have been at work until we had the lock.
		theirs, errTheirs := originals(env)
		stored, errStored := db.Credentials(env)
		if err := cmp.Or(errTheirs, errStored); err != nil {
			return err
		}
		if *links == nil {
			*links = seenByMigration(env, theirs)
		}
		updated, err := syncAll(env, theirs, stored, *links)
		if err == nil && maps.Equal(updated, *links) && file.Exists() {
			return errUnchanged
		}
		*links = updated
		return err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

var errUnchanged = errors.New("nothing to save")

// seenByMigration returns links for the logins that V2 took in by itself. If one of those is
// missing now, the user has logged out of it in V2.
func seenByMigration(env environ.Env, theirs map[string]original) map[string]link {
	links := map[string]link{}
	_, source := config.LoginsInFile(env.Without(config.LoginsVariable))
	info, errFile := os.Stat(source)
	migration, errMigration := db.ReadMigration(env)
	if errFile == nil && errMigration == nil && !isOwn(env) && info.ModTime().UnixMilli() < migration.Began {
		for provider, login := range theirs {
			links[provider] = link{Seen: digestOf(login.value)}
		}
	}
	return links
}

// isOwn reports whether env names the database that we keep in place of the user's usual one.
func isOwn(env environ.Env) bool { return filepath.Base(db.Path(env)) == ownDatabase }

func syncAll(
	env environ.Env, theirs map[string]original, stored []db.Credential, links map[string]link,
) (map[string]link, error) {
	updated := map[string]link{}
	for provider, login := range theirs {
		ours := slices.DeleteFunc(slices.Clone(stored), func(c db.Credential) bool { return c.Provider != provider })
		var err error
		if updated[provider], err = syncOne(env, provider, login, ours, links[provider]); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(filepath.Join(db.Folder(env), "auth.json")); err != nil && len(theirs) == 0 {
		return updated, nil // The user has removed their own OpenCode, which is no logout.
	}
	for provider, l := range links {
		// A logout carries over too, but a shared database keeps the logins that the user's V2 has made.
		isOurs := strings.HasPrefix(l.Copy, copyPrefix) || isOwn(env)
		if _, remains := theirs[provider]; !remains && isOurs {
			if err := db.DeleteCredential(env, l.Copy); err != nil {
				return nil, err
			}
		}
	}
	return updated, nil
}

// syncOne brings one provider's login in step. Ours are the database's logins for that provider.
func syncOne(env environ.Env, provider string, theirs original, ours []db.Credential, last link) (link, error) {
	now := link{Seen: digestOf(theirs.value)}
	i := slices.IndexFunc(ours, func(c db.Credential) bool {
		return c.ID == last.Copy || secretOf(c.Value) == secretOf(theirs.value)
	})
	changed := now.Seen != last.Seen
	if i < 0 {
		if len(ours) > 0 || !changed { // A login or a logout that was made in V2 stands.
			return now, nil
		}
		now.Copy = copyPrefix + rand.Text()
		return now, db.SaveCredential(env, db.Credential{ID: now.Copy, Provider: provider, Value: theirs.value})
	}
	copied := ours[i]
	now.Copy = copied.ID
	switch {
	case secretOf(copied.Value) == secretOf(theirs.value):
		return now, nil
	case changed:
		copied.Value = theirs.value
		return now, db.SaveCredential(env, copied)
	case copied.Value.Get("type").Text() == "oauth":
		return now, theirs.renew(copied.Value)
	}
	return now, nil
}
