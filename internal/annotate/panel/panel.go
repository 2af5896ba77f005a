// Package panel is the terminal panel in which annotations are made.
//
// Every change goes to the store at once, so a terminal that closes loses
// nothing, and the panel can stay open beside the chat.
package panel

import (
	"context"
	"errors"
	"io"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/annotate"
	"github.com/ora-space/opencode-agent/internal/wording"
)

// Session is what a panel works on.
type Session struct {
	Store     annotate.Store
	Responses annotate.Responses
	// Reload reads the responses again. It must return soon after ctx ends.
	Reload func(ctx context.Context) (annotate.Responses, error)
}

// Run shows the panel on a terminal until the user closes it or ctx ends.
func Run(ctx context.Context, session Session, in io.Reader, out io.Writer, env []string) error {
	m, err := newModel(ctx, session)
	if err != nil {
		return err
	}
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out),
		tea.WithEnvironment(env), tea.WithoutSignalHandler()).Run()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// mode is what the keys are for at the moment.
type mode int

const (
	browsing mode = iota
	commenting
	confirming // that what is staged should be discarded
	helping
)

type model struct {
	Session
	ctx context.Context

	width, height int
	fullScreen    bool
	measure       ansi.Method // as the renderer does

	mode      mode
	page      page
	staged    []annotate.Annotation
	comment   editor
	notice    string // shown until the next key or click
	dragging  bool
	reloading bool
}

// reloaded is the outcome of [Session.Reload].
type reloaded struct {
	responses annotate.Responses
	err       error
}

func newModel(ctx context.Context, session Session) (*model, error) {
	m := &model{Session: session, ctx: ctx, measure: ansi.WcWidth}
	return m, m.adopt(session.Responses)
}

func (*model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.ModeReportMsg:
		if msg.Mode == ansi.ModeUnicodeCore && (msg.Value.IsSet() || msg.Value == ansi.ModeReset) {
			m.measure = ansi.GraphemeWidth
		}
	case tea.KeyPressMsg:
		m.notice = ""
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.mode == commenting {
			m.comment.insert(msg.Content)
		}
	case tea.MouseMsg:
		m.point(msg)
	case tea.FocusMsg: // The chat may have sent or added some.
		m.changed(nil)
	case reloaded:
		m.finishReload(msg)
	}
	body := m.frame().body
	m.page.fit(body.width, body.height, m.measure)
	return m, cmd
}

// adopt drops the annotations that responses make stale, and shows the newest.
func (m *model) adopt(responses annotate.Responses) error {
	fresh, stale, err := m.Store.Prune(responses)
	m.Responses, m.staged = responses, fresh
	if len(stale) > 0 {
		m.notice = "A newer response made " + wording.Count(len(stale), "annotation") + " stale. Dropped."
	}
	if m.mode != commenting { // The comment's span is on the page.
		m.show(len(responses))
	}
	return err
}

func (m *model) show(number int) {
	if 1 <= number && number <= len(m.Responses) {
		m.page = newPage(m.Responses[number-1])
	}
}

func (m *model) reload() tea.Cmd {
	if m.reloading {
		return nil
	}
	m.reloading = true
	return func() tea.Msg {
		responses, err := m.Reload(m.ctx)
		return reloaded{responses, err}
	}
}

func (m *model) finishReload(outcome reloaded) {
	m.reloading = false
	if outcome.err == nil && len(outcome.responses) < m.page.Number {
		m.mode, m.page = browsing, page{} // Its response was undone in OpenCode.
	}
	if outcome.err == nil {
		outcome.err = m.adopt(outcome.responses)
	}
	m.changed(outcome.err)
}

// changed follows a change to the store, and reports whether it went well.
func (m *model) changed(err error) bool {
	if err == nil {
		m.staged, err = m.Store.List()
	}
	if err != nil {
		m.notice = err.Error()
	}
	return err == nil
}
