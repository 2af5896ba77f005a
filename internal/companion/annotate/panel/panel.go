// Package panel is the terminal panel in which annotations are made.
//
// Every change goes to the store at once, so a terminal that closes loses
// nothing, and the panel can stay open beside the chat.
package panel

import (
	"context"
	"errors"
	"io"
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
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
	reloading bool
	arrived   *reloaded // waits while a comment is typed, whose span is on the page

	dragging bool
	// The first word of a drag in each direction. They differ if it began in a gap.
	dragBack, dragOn int
}

// reloaded is the outcome of [Session.Reload].
type reloaded struct {
	responses annotate.Responses
	err       error
}

func newModel(ctx context.Context, session Session) (*model, error) {
	m := &model{Session: session, ctx: ctx, measure: ansi.WcWidth}
	m.showNewest()
	return m, m.dropStale()
}

func (*model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width = msg.Width
		m.height = msg.Height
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
		m.refresh(nil)
	case reloaded:
		m.arrived = &msg
	}
	if m.arrived != nil && m.mode != commenting {
		m.finishReload(*m.arrived)
	}
	body := m.frame().body
	m.page.fit(body.width, body.height, m.measure)
	return m, cmd
}

func (m *model) dropStale() error {
	fresh, stale, err := m.Store.Prune(m.Responses)
	m.staged = fresh
	if len(stale) > 0 {
		m.notice = "A newer response made " + wording.Count(len(stale), "annotation") + " stale. Dropped."
	}
	return err
}

func (m *model) showNewest() {
	m.page = page{anchor: noAnchor}
	if len(m.Responses) > 0 {
		m.page = newPage(m.Responses[len(m.Responses)-1])
	}
	m.dragging = false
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
	m.arrived = nil
	if outcome.err != nil {
		m.notice = outcome.err.Error()
		return
	}
	same := func(a, b annotate.Response) bool { return a.ID == b.ID && a.Markdown == b.Markdown }
	if !slices.EqualFunc(m.Responses, outcome.responses, same) {
		m.Responses = outcome.responses
		m.showNewest()
	}
	m.refresh(m.dropStale())
}

// refresh reloads what is staged, after a change to the store that returned err. It
// shows any error as the notice, and reports whether there was none.
func (m *model) refresh(err error) bool {
	if err == nil {
		m.staged, err = m.Store.List()
	}
	if err != nil {
		m.notice = err.Error()
	}
	return err == nil
}
