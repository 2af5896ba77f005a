package e2e_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestAProxyDoesNotSwallowTheCLIsCallsToItself(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.Host, "127.0.0.1") || strings.HasPrefix(r.Host, "localhost") {
				t.Errorf("the proxy got %s %s", r.Method, r.URL)
			}
			w.WriteHeader(http.StatusBadGateway)
		}))
		t.Cleanup(proxy.Close)
		rig := testenv.NewRig(t, cli.Path)
		for _, name := range []string{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"} {
			rig.Setenv(name, proxy.URL)
		}
		rig.Setenv("NO_PROXY", "intranet.test")

		rig.Start().Chat().Play(mockmodel.Shell(`echo "$http_proxy $no_proxy"`))
		wantAll(t, "a command's environment", strings.Join(lastRequest(t, rig).ToolResults(), ""), proxy.URL, "intranet.test")
	})
}
