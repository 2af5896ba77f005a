package panel

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/companion/annotate"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	older = "Use a plain map for now."
	newer = "Guard the cache with a **mutex**, and keep the fetch time in each value so that entries expire.\n\n" +
		"- 这个函数会重试三次，然后放弃。\n- Last item"
)

// user works a panel, and looks at it.
type user struct {
	*model
	t      *testing.T
	closed bool
}

func responsesOf(created time.Time, markdown ...string) annotate.Responses {
	var history []opencode.Utterance
	for i, text := range markdown {
		history = append(history, opencode.Utterance{ID: fmt.Sprint("msg_", i+1), Text: text, Created: created})
	}
	return annotate.ResponsesIn(history)
}

func open(t *testing.T, markdown ...string) *user {
	m, err := newModel(t.Context(), Session{Store: annotate.NewStore(t.TempDir(), "ses_1"), Responses: responsesOf(time.Time{}, markdown...)})
	testenv.Check(t, err)
	return (&user{model: m, t: t}).resize(60, 20)
}

func (u *user) send(msg tea.Msg) *user {
	if _, cmd := u.Update(msg); cmd != nil {
		next := cmd()
		_, u.closed = next.(tea.QuitMsg)
		u.send(next)
	}
	return u
}

func (u *user) resize(width, height int) *user {
	return u.send(tea.WindowSizeMsg{Width: width, Height: height})
}

var keyCodes = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "space": tea.KeySpace, "backspace": tea.KeyBackspace, "delete": tea.KeyDelete,
	"up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight,
	"home": tea.KeyHome, "end": tea.KeyEnd, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown,
}

// presses takes names of keys; any other word is typed.
func (u *user) presses(keys string) *user {
	for word := range strings.FieldsSeq(keys) {
		modifier, name, modified := strings.Cut(word, "+")
		if !modified {
			name = word
		}
		mod := map[string]tea.KeyMod{"shift": tea.ModShift, "ctrl": tea.ModCtrl}[modifier]
		if code, named := keyCodes[name]; named {
			u.send(tea.KeyPressMsg{Code: code, Mod: mod, Text: map[string]string{"space": " "}[name]})
			continue
		}
		for _, r := range name {
			u.send(tea.KeyPressMsg{Code: r, Mod: mod, Text: map[bool]string{false: string(r)}[modified]})
		}
	}
	return u
}

func (u *user) screen() []string { return strings.Split(ansi.Strip(u.View().Content), "\n") }

// at returns the place where text begins on the screen.
func (u *user) at(text string) tea.Mouse {
	u.t.Helper()
	for y, line := range u.screen() {
		if before, _, found := strings.Cut(line, text); found {
			return tea.Mouse{X: ansi.StringWidthWc(before), Y: y, Button: tea.MouseLeft}
		}
	}
	u.t.Fatalf("%q is not on the screen:\n%s", text, strings.Join(u.screen(), "\n"))
	return tea.Mouse{}
}

func (u *user) sees(text string) *user {
	u.t.Helper()
	u.at(text)
	return u
}

func (u *user) drags(from, to tea.Mouse) *user {
	return u.send(tea.MouseClickMsg(from)).send(tea.MouseMotionMsg(to)).send(tea.MouseReleaseMsg(to))
}

func (u *user) hasStaged(want ...string) *user {
	u.t.Helper()
	list, err := u.Store.List()
	var got []string
	for _, a := range list {
		got = append(got, fmt.Sprintf("%d %s → %s", a.Response, a.Span, a.Comment))
	}
	if !slices.Equal(got, want) || err != nil {
		u.t.Errorf("staged are %q (%v), want %q", got, err, want)
	}
	return u
}

func (u *user) wantClosed(want bool) *user {
	u.t.Helper()
	if u.closed != want {
		u.t.Errorf("closed is %v", u.closed)
	}
	return u
}

func TestADragSelectsWholeWords(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"utex", "alue", "mutex, and keep the fetch time in each value"},
		{"ache", "ard", "Guard the cache"},
		{"ntries", "ntries", "entries"},
		{" mutex", "keep", "mutex, and keep"},
		{" mutex", "with", "with a"},
		{"e cache", "with", "the cache with"},
		{"重", "次", "重试三次"},
		{"放", "• Last", "放弃。 • Last"},
	} {
		u := open(t, older, newer)
		u.drags(u.at(c.from), u.at(c.to)).presses("a x enter").hasStaged("2 " + c.want + " → x")
	}
}

func TestADragFromAnEmptyRowLeavesOutTheParagraphAbove(t *testing.T) {
	u := open(t, "One.\n\nTwo and three.")
	from := u.at("Two")
	from.Y--
	u.drags(from, u.at("and three")).sees("Selected “Two and”")
}

func TestTheKeyboardSelects(t *testing.T) {
	for keys, want := range map[string]string{
		"right shift+right shift+right": "2 the cache with",
		"up end space left":             "1 for now.",
		"space down":                    "2 Guard the cache with a mutex, and keep the fetch time in each",
		"j j V l l l":                   "2 这个函数",
		"pgdown shift+home":             "2 Last item",
		"up up down down space":         "2 Guard",
	} {
		open(t, older, newer).presses(keys + " a x enter").hasStaged(want + " → x")
	}
}

func TestNothingIsStagedWithoutASelectionAndAComment(t *testing.T) {
	u := open(t, older)
	u.presses("a").sees("Select some words first")
	u.presses("space c a").sees("Select some words first")
	u.drags(u.at("Nothing yet"), u.at("map")).presses("a").sees("Select some words first")
	u.presses("space a space enter").sees("no comment")
	u.presses("a gone esc").sees("Selected “Use”").hasStaged().wantClosed(false)
}

func TestACommentCanBeEdited(t *testing.T) {
	u := open(t, older).presses("space a Why space oops ctrl+w not space a👩‍💻 backspace home delete w end space")
	u.send(tea.PasteMsg{Content: "list\r\nor \x1b[2Jset?"}).sees("why not a list↵or set?")
	u.presses("enter").hasStaged("1 Use → why not a list\nor set?").sees("[1] “Use” → why not a list or set?")
}

func TestUndoKeepAndDiscard(t *testing.T) {
	open(t, older).presses("esc").wantClosed(true)
	const two = "space a one enter right space a two enter "
	open(t, older).presses(two+"enter").wantClosed(true).hasStaged("1 Use → one", "1 a → two")
	open(t, older).presses(two + "u ctrl+c").wantClosed(true).hasStaged("1 Use → one")
	u := open(t, older).presses(two + "esc").sees("Discard 2 annotations?")
	u.presses("n").wantClosed(false).hasStaged("1 Use → one", "1 a → two")
	u.presses("esc y").wantClosed(true).hasStaged()
}

func TestTheSelectionSurvivesAChangeOfSize(t *testing.T) {
	u := open(t, newer).resize(120, 40)
	compact := u.at("╭")
	u.drags(u.at("fetch"), u.at("time")).presses("f")
	if full := u.at("╭"); full.X != 0 || full.Y != 0 || compact.X == 0 {
		t.Errorf("the corner moved from %v to %v", compact, full)
	}
	u.resize(10, 3).sees("Enlarge").resize(34, 12).presses("a x enter").hasStaged("1 fetch time → x")
}

func TestALongResponseScrolls(t *testing.T) {
	var text strings.Builder
	for i := range 50 {
		fmt.Fprintf(&text, "row%d.\n", i)
	}
	u := open(t, text.String()).send(tea.MouseWheelMsg{Button: tea.MouseWheelDown})
	if first := u.at("row3."); first.Y != u.frame().body.y {
		t.Errorf("the wheel put row 3 at %v", first)
	}
	below := tea.MouseMotionMsg(u.at("Nothing yet"))
	u.send(tea.MouseClickMsg(u.at("row11."))).send(below).send(below).sees("Selected “row11. row12. row13.”")
	u.send(tea.MouseReleaseMsg(below)).presses(strings.Repeat("pgdown ", 5)).sees("row49.")
}

func TestAnEmptySessionSaysSoUntilItIsReloaded(t *testing.T) {
	u := open(t).presses("up down space j a u").sees("no response yet")
	u.Reload = func(context.Context) (annotate.Responses, error) { return nil, errors.New("it is gone") }
	u.presses("r").sees("it is gone")
	u.Reload = func(context.Context) (annotate.Responses, error) { return responsesOf(time.Time{}, older), nil }
	u.presses("r").sees("Response 1 of 1").presses("space a x enter").hasStaged("1 Use → x")
	u.Reload = func(context.Context) (annotate.Responses, error) {
		return responsesOf(time.Now().Add(time.Hour), older, newer), nil
	}
	u.presses("r").sees("Response 2 of 2").sees("made 1 annotation stale").hasStaged()
}

func TestAReloadLeavesACommentItsSpan(t *testing.T) {
	for _, history := range [][]string{{older, "No."}, {older}, {}} {
		u := open(t, older, newer).presses("right right space a half")
		u.send(reloaded{responses: responsesOf(time.Time{}, history...)})
		u.presses("way enter").hasStaged("2 cache → halfway")
	}
}

func TestAReloadWithNoNewsKeepsThePlace(t *testing.T) {
	u := open(t, older, newer).presses("up space right")
	u.send(reloaded{responses: u.Responses}).sees("Response 1 of 2").sees("Selected “Use a”")
}

func TestThePanelFollowsTheChat(t *testing.T) {
	u := open(t, older)
	testenv.Check(t, u.Store.Add(u.Responses.Annotate(1, annotate.Range{End: 3}, "from the chat")))
	u.send(tea.FocusMsg{}).sees("“Use” → from the chat")
}

func TestTheFrameHoldsWhateverTheUserDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := strings.Fields("up down left right shift+up shift+down j k home end pgup pgdown space space a c u f ? 好 enter backspace")
	u := open(t, "---", newer, strings.Repeat("长", 200)+" "+strings.Repeat("x", 300)+" e\u0301 👩‍💻\n\n```\n\t\t"+strings.Repeat(" ", 90)+"deep\n```")
	for range 3000 {
		place := tea.Mouse{X: random.IntN(100), Y: random.IntN(30), Button: tea.MouseLeft}
		switch random.IntN(12) {
		case 0:
			u.resize(leastWidth+place.X, leastHeight+place.Y)
		case 1:
			u.send(tea.MouseClickMsg(place))
		case 2:
			u.send(tea.MouseMotionMsg(place))
		default:
			u.presses(keys[random.IntN(len(keys))])
		}
		box, screen := u.frame().box, u.screen()
		ragged := slices.ContainsFunc(screen[box.y:], func(line string) bool { return ansi.StringWidthWc(line) != box.x+box.width })
		if ragged || len(screen) != box.y+box.height || len(screen) > u.height || box.x+box.width > u.width {
			t.Fatalf("at %d×%d:\n%s", u.width, u.height, strings.Join(screen, "\n"))
		}
	}
}

func TestWrappingHidesNothing(t *testing.T) {
	p := newPage(responsesOf(time.Time{}, newer+" "+strings.Repeat("长x", 40)+strings.Repeat("y", 99)+"\n\n```\n\t\ta  b"+strings.Repeat(" ", 70)+"c\n```")[0])
	for width := leastWidth - 2*margin; width < 100; width++ {
		p.fit(width, 5, ansi.WcWidth)
		var shown strings.Builder
		for _, r := range p.rows {
			shown.WriteString(ansi.Strip(p.paint(r, nil)))
		}
		if ink := func(text string) string { return strings.Join(strings.Fields(text), "") }; ink(shown.String()) != ink(p.Text) {
			t.Fatalf("at width %d: %s", width, &shown)
		}
	}
}
