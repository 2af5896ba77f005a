package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Call makes any of Ora's own calls, within Ora's limit for that method.
// Params may be a json.RawMessage, and must be fit for JSON. The plugin's refusal is an [*Error].
func (h *Host) Call(ctx context.Context, method string, params any) (json.RawMessage, error) {
	if !slices.Contains(h.Registration().Methods, method) {
		return nil, fmt.Errorf("%s: the plugin did not register it", method)
	}
	c := h.config.newCall(method, params)
	if method == "agent/start" {
		c.onAnswer = func() { h.started = h.started || c.err == nil }
	}
	return h.roundTrip(ctx, h.control, c)
}

// Start makes the agent ready: [Host.StartAgent], then [Host.Initialize].
func (h *Host) Start(ctx context.Context) error {
	if err := h.StartAgent(ctx); err != nil {
		return err
	}
	return h.Initialize(ctx)
}

// StartAgent calls agent/start.
func (h *Host) StartAgent(ctx context.Context) error {
	result, err := h.Call(ctx, "agent/start", workspaceParams{Cwd: h.config.Env.Home(), HostVersion: "0.0.0"})
	if err != nil {
		return err
	}
	if o := asObject(result); o.text("protocol") != "acp" || string(o["acpVersion"]) != "1" {
		return fmt.Errorf("agent/start: the result must name protocol acp and acpVersion 1, not %s", result)
	}
	return nil
}

// Stop calls agent/stop.
func (h *Host) Stop(ctx context.Context) error {
	h.noteProcesses()
	_, err := h.Call(ctx, "agent/stop", struct{}{})
	return err
}

// A Model is an entry of the model picker.
type Model struct {
	ID, Name string
	Default  bool
}

// A Command is an entry of the slash menu.
type Command struct{ Name, Description, Hint string }

// A Discovery is the answer to agent/discover. Nil Commands means unknown.
type Discovery struct {
	Models   []Model
	Commands []Command
}

// ListModels calls agent/list_models, as Ora does up to 0.6.
func (h *Host) ListModels(ctx context.Context, cwd string) ([]Model, error) {
	found, err := h.discover(ctx, "agent/list_models", workspaceParams{Cwd: cwd})
	return found.Models, err
}

// Discover calls agent/discover, as Ora does from 0.7. The plugin is told the
// deadline of ctx if that is nearer than Ora's.
func (h *Host) Discover(ctx context.Context, cwd string, includeCommands bool) (Discovery, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, h.config.scaled(discoveryLimit), ErrTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	params := discoverParams{
		Cwd:             cwd,
		IncludeCommands: includeCommands,
		Deadline:        min(deadline.UnixMilli(), time.Now().Add(discoveryLimit).UnixMilli()),
	}
	if includeCommands {
		params.Skills = json.RawMessage(`{"directories":[],"readRoots":[],"revision":"1"}`)
	}
	return h.discover(ctx, "agent/discover", params)
}

func (h *Host) discover(ctx context.Context, method string, params any) (Discovery, error) {
	result, err := h.Call(ctx, method, params)
	if err != nil {
		return Discovery{}, err
	}
	found, err := parseDiscovery(asObject(result))
	if err != nil {
		return Discovery{}, fmt.Errorf("%s: malformed result: %w", method, err)
	}
	return found, nil
}

func parseDiscovery(result object) (found Discovery, err error) {
	if !isKind(result["models"], '[') {
		return found, errors.New("models must be a list")
	}
	for _, m := range result.children("models") {
		if err := m.needStrings("id", "displayName"); err != nil {
			return found, err
		}
		isDefault := string(m["default"])
		if m.has("default") && isDefault != "true" && isDefault != "false" {
			return found, errors.New("default must be a boolean")
		}
		found.Models = append(found.Models, Model{m.text("id"), m.text("displayName"), isDefault == "true"})
	}
	if !result.set("commands") {
		return found, nil
	}
	commands := result.children("commands")
	if !isKind(result["commands"], '[') || len(commands) > 500 {
		return found, errors.New("commands must be a list of at most 500")
	}
	found.Commands = []Command{}
	for _, c := range commands {
		name := c.text("name")
		if name == "" || len(name) > 128 || strings.ContainsFunc(name, unicode.IsSpace) {
			return found, fmt.Errorf("command name %q must be one word of at most 128 bytes", name)
		}
		found.Commands = append(found.Commands, Command{name, c.text("description"), c.text("inputHint")})
	}
	return found, nil
}

// Coordinate calls effect/coordinate for a target, which stands for a workspace.
func (h *Host) Coordinate(ctx context.Context, target string) error {
	_, err := h.Call(ctx, "effect/coordinate", effectParams{TargetID: target, ResourceIDs: []string{"skills"}})
	return err
}

// Reactivate calls effect/reactivate. Ora then loads each session before its
// next prompt; here that is left to the caller, who can try both ways.
func (h *Host) Reactivate(ctx context.Context, target string) error {
	_, err := h.Call(ctx, "effect/reactivate", effectParams{TargetID: target, ResourceIDs: []string{"skills"}})
	return err
}

// VerifyReady calls effect/verify_ready.
func (h *Host) VerifyReady(ctx context.Context, target string) error {
	_, err := h.Call(ctx, "effect/verify_ready", verifyParams{
		TargetID:           target,
		Generation:         1,
		ConsumerRevisionID: "1",
		ProjectionDigest:   "0",
	})
	return err
}

// A Registration is what a plugin announced in ora/register.
type Registration struct {
	Methods, Emits []string
	Resources      []Resource
}

// A Resource is a folder that Ora keeps up to date in every workspace.
type Resource struct{ Path, Format, Coordination string }

const quiesce = "quiesce_before_mutation"

// Registration returns what the plugin announced.
func (h *Host) Registration() Registration {
	return *read(h, func() *Registration { return h.registration })
}

func (h *Host) awaitRegistration(ctx context.Context) error {
	limit := h.config.scaled(registerLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %v", ErrTimeout, limit))
	defer cancel()
	err := h.awaitLocked(ctx, func() bool { return h.registration != nil })
	if err == nil {
		err = h.Registration().checkContract()
	}
	if err != nil {
		return fmt.Errorf("ora/register: %w", err)
	}
	return nil
}

func (h *Host) register(m object) error {
	if h.registration != nil {
		return errors.New("a second ora/register")
	}
	if m.has("id") {
		return errors.New("ora/register must have no id")
	}
	r, err := parseRegistration(m.child("params"))
	if err != nil {
		return fmt.Errorf("malformed ora/register: %w", err)
	}
	h.registration = &r
	return nil
}

func parseRegistration(params object) (r Registration, err error) {
	if r.Methods, err = parseNames(params, "methods"); err != nil {
		return r, err
	}
	if r.Emits, err = parseNames(params, "emits"); err != nil && params.has("emits") {
		return r, err
	}
	if params.has("effectResources") && !isKind(params["effectResources"], '[') {
		return r, errors.New("effectResources must be a list")
	}
	for _, entry := range params.children("effectResources") {
		resource := Resource{
			entry.text("workspaceRelativePath"), entry.text("materializationFormat"), entry.text("coordination"),
		}
		if err := resource.check(); err != nil {
			return r, err
		}
		r.Resources = append(r.Resources, resource)
	}
	return r, nil
}

func parseNames(params object, key string) (names []string, err error) {
	items := params.list(key)
	if items == nil {
		return nil, fmt.Errorf("%s must be a list", key)
	}
	for _, item := range items {
		name, _ := asString(item)
		if name == "" || slices.Contains(names, name) {
			return nil, fmt.Errorf("%s must hold unique, non-empty strings", key)
		}
		names = append(names, name)
	}
	return names, nil
}

func (r Resource) check() error {
	switch {
	case !fs.ValidPath(r.Path) || strings.ContainsAny(r.Path, `\:`):
		return fmt.Errorf("workspaceRelativePath %q is not portable and relative", r.Path)
	case r.Format != "ora/skill-directory.v1":
		return fmt.Errorf("materializationFormat %q is unknown", r.Format)
	case r.Coordination != quiesce && r.Coordination != "uninterrupted":
		return fmt.Errorf("coordination %q is unknown", r.Coordination)
	}
	return nil
}

// checkContract asks for what every Ora accepts: 0.7 would do without
// agent/list_models, but older ones would not.
func (r Registration) checkContract() error {
	required := []string{"agent/start", "agent/stop", "agent/list_models"}
	if slices.ContainsFunc(r.Resources, func(r Resource) bool { return r.Coordination == quiesce }) {
		required = append(required, "effect/coordinate", "effect/reactivate", "effect/verify_ready")
	}
	for _, method := range required {
		if !slices.Contains(r.Methods, method) {
			return &Violation{Reason: fmt.Errorf("methods lacks %s", method)}
		}
	}
	if !slices.Contains(r.Emits, "agent/acp") {
		return &Violation{Reason: errors.New("emits lacks agent/acp")}
	}
	return nil
}
