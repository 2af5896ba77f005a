package opencode

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Hide returns a keyed hash of a fingerprint, which is fit to be stored. A fingerprint covers configs
// and logins, so a weak password could be tried against it. The key is kept apart from the state
// folder, in the user's cache.
func (l *Launcher) Hide(fingerprint string) (string, error) {
	l.keyOnce.Do(func() {
		file := state.File[[]byte]{Path: filepath.Join(l.Env.CacheHome(), product.Name, "lists-key.json"), Format: 1}
		if l.key, l.keyErr = file.Load(); l.keyErr != nil || len(l.key) == 0 {
			l.key = []byte(rand.Text()) // If two processes make one at once, what one has saved is lost.
			l.keyErr = file.Save(l.key)
		}
	})
	mac := hmac.New(sha256.New, l.key)
	mac.Write([]byte(fingerprint))
	return hex.EncodeToString(mac.Sum(nil)[:16]), l.keyErr
}
