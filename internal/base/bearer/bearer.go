// Package bearer keeps other programs on this machine out of our servers on loopback.
package bearer

import (
	"crypto/subtle"
	"net/http"

	"github.com/ora-space/opencode-agent/internal/product"
)

// Require passes on only the requests whose Authorization header is the one given.
func Require(authorization string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(authorization)) != 1 {
			http.Error(w, "this server is for the OpenCode that "+product.Name+" started", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
