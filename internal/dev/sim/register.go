package sim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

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
		resource := Resource{entry.text("workspaceRelativePath"), entry.text("materializationFormat"), entry.text("coordination")}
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
