package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// bill is the sum of some requests.
type bill struct {
	schema.Usage
	dollars float64
}

func (b *bill) add(u opencode.Usage) {
	b.Usage = b.Plus(u.InACP())
	b.dollars += u.Cost
}

func (b bill) row(name string, whole bool) string {
	price := fmt.Sprintf("$%.4f", b.dollars)
	switch {
	case b.dollars == 0 && b.Total > 0:
		price = lang.Sprintf("unknown")
	case !whole:
		price = lang.Sprintf("at least %s", price)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |",
		name, grouped(b.Input), grouped(b.CacheRead+b.CacheWrite), grouped(b.Output+b.Thought), price)
}

func grouped(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func cost(ctx context.Context, turn *chat.Turn) error {
	p, err := turn.Process(ctx)
	if err != nil {
		return err
	}
	spending, err := p.Backend.Spending(ctx, turn.Session.InOpenCode())
	if err != nil {
		return err
	}
	limits, _ := p.Backend.Limits(ctx, turn.Session.InOpenCode()) // The answer says if they are unknown.
	turn.Say(statement(spending, turn.Session.Model, limits[turn.Session.Model].Context))
	return nil
}

// statement is the answer to /cost in a chat that now uses a model, with a context of that size.
func statement(spending opencode.Spending, model string, size int) string {
	var last, whole bill
	for _, session := range spending.Sessions {
		whole.add(session)
	}
	if whole.Total == 0 {
		return lang.Sprintf("This chat has used no tokens yet.")
	}
	var unpriced []string
	lastIsPriced := true
	held := 0
	for _, request := range spending.Requests {
		tokens := request.InACP().Total
		recent := request.Created >= spending.Prompted
		if recent {
			last.add(request.Usage)
		}
		if request.Cost == 0 && tokens > 0 {
			unpriced = append(unpriced, wording.Code(cmp.Or(request.Model, model)))
			lastIsPriced = lastIsPriced && !recent
		}
		switch {
		case request.Subagent:
		case request.Summary:
			held = 0
		case tokens > 0:
			held = tokens
		}
	}
	paragraphs := []string{strings.Join([]string{
		lang.Sprintf("| Tokens | Input | Cached | Output | Cost |"), "| --- | ---: | ---: | ---: | ---: |",
		last.row(lang.Sprintf("Last turn"), lastIsPriced), whole.row(lang.Sprintf("This chat"), unpriced == nil),
	}, "\n"), fullness(held, size)}
	if len(spending.Sessions) > 1 {
		paragraphs = append(paragraphs, lang.Sprintf("Subagents are included."))
	}
	if unpriced != nil {
		slices.Sort(unpriced)
		paragraphs = append(paragraphs, lang.Sprintf("OpenCode knows no price for %s, "+
			"unless it is free or part of a subscription.", strings.Join(slices.Compact(unpriced), ", ")))
	}
	return strings.Join(paragraphs, "\n\n")
}

func fullness(held, limit int) string {
	switch {
	case held == 0:
		return lang.Sprintf("The next request will show how full the context is.")
	case limit == 0:
		return lang.Sprintf("The context holds %s tokens. Its size is unknown.", grouped(held))
	}
	return lang.Sprintf("The context is %d%% full: %s of %s tokens.", 100*held/limit, grouped(held), grouped(limit))
}
