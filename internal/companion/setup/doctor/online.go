package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

const (
	onlineLimit = time.Minute
	dialLimit   = 3 * time.Second
	// bareAgent has no tools and a system prompt of one line, so that its request is tiny.
	bareAgent = `{"mode":"primary","prompt":"Reply with OK.","permission":{"*?*":"deny"}}`
)

// Ask sends one tiny request to a model, or with "" to the default one, and adds the check [Provider].
func (r *Report) Ask(ctx context.Context, launcher *opencode.Launcher, dir, model string) {
	check := skipped(lang.Sprintf("another check has failed"))
	if r.OK {
		check = askProvider(ctx, launcher, dir, model)
	}
	r.add(Provider, check, scrubber(launcher.UserEnv()))
}

func askProvider(ctx context.Context, launcher *opencode.Launcher, dir, model string) Check {
	ctx, cancel := context.WithTimeoutCause(ctx, onlineLimit, &event.Failure{
		Kind:   event.WrongAddress,
		What:   lang.Sprintf("there was no answer within a minute"),
		Remedy: lang.Sprintf("Check your network and proxy, and the provider's `baseURL` in OpenCode's config."),
	})
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	snapshot, _ := opencode.ReadConfig(ctx, launcher, dir, config.Keep) // The run says why it cannot be read.
	configure := func(inline rawjson.Value) rawjson.Value {
		section := snapshot.Rules.AgentSection()
		return snapshot.DisableServers(inline).With(rawjson.Value(bareAgent), section, "doctor-online").
			With(rawjson.Value("true"), section, "title", "disable")
	}
	noTools := gate.Config{Off: true}
	host := run.NewHost(launcher, opencode.Options{Dir: dir, Configure: configure, NoInstructions: true}, noTools)
	defer host.Close()
	result, err := run.Prompt(ctx, launcher, run.Request{
		Host: host, Gate: noTools, Dir: dir, Prompt: "OK?", Model: model, Agent: "doctor-online", Throwaway: true,
		OnEvent: func(e event.Event) {
			if opened, ok := e.(*event.Opened); ok {
				model = opened.Model
			} else if retry, ok := e.(*event.Retry); ok {
				stop(diagnose.Retried(model, view.Reason(retry)))
			}
		},
	})
	if err == nil {
		return passed(lang.Sprintf("%s answers", result.Model))
	}

	failure, known := errors.AsType[*event.Failure](err)
	if !known {
		failure = &event.Failure{What: lang.Text(err), Remedy: lang.Sprintf("Run this again")}
	}
	if proxy := deadProxy(launcher); proxy != "" && diagnose.IsUnconnected(failure) {
		failure.What = lang.Sprintf("your proxy at %s cannot be reached", proxy)
		failure.Remedy = lang.Sprintf("Start it, or correct HTTP_PROXY and HTTPS_PROXY in your shell's profile.")
	}
	mend := strings.TrimRight(failure.Remedy+" "+failure.Command, " .。")
	if failure.Words == "" {
		return failed(failure.What, mend)
	}
	return failed(failure.What, mend, failure.Words)
}

// deadProxy returns the host and port of a proxy in the user's environment that takes no connection, or "".
func deadProxy(launcher *opencode.Launcher) string {
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		proxy, err := url.Parse(launcher.UserEnv().Get(name))
		if err != nil || proxy.Host == "" {
			continue
		}
		address := net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme))
		connection, err := net.DialTimeout("tcp", address, dialLimit)
		if err != nil {
			return proxy.Host
		}
		connection.Close()
	}
	return ""
}
