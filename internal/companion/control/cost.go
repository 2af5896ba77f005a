package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// row is a line of the table. A price that is not whole lacks that of some requests.
func row(name string, u schema.Usage, whole bool) string {
	price := fmt.Sprintf("$%.4f", u.Cost)
	switch {
	case u.Cost == 0 && u.Total > 0:
		price = lang.Sprintf("unknown")
	case !whole:
		price = lang.Sprintf("at least %s", price)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |",
		name, grouped(u.Input), grouped(u.CacheRead+u.CacheWrite), grouped(u.Output+u.Thought), price)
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
	var counted schema.Usage
	for _, session := range spending.Sessions {
		counted = counted.Plus(session.InACP())
	}
	stored, err := turn.SaveBill(counted)
	if err != nil {
		return err
	}
	limits, _ := p.Backend.Limits(ctx, turn.Session.InOpenCode()) // The answer says if they are unknown.
	turn.Say(statement(spending, stored, limits[turn.Session.Model].Context))
	return nil
}

// statement is the answer to /cost in a chat whose context has that size.
func statement(spending opencode.Spending, stored record.Record, size int) string {
	rest := stored.Counted.Beyond(stored.Paid.Total())
	whole := stored.Paid.Total().Plus(stored.JobsPaid.Total()).Plus(rest)
	if whole.Total == 0 {
		return lang.Sprintf("This chat has used no tokens yet.")
	}
	var last schema.Usage
	var unpriced, details []string
	lastIsPriced := true
	held := 0
	for _, request := range spending.Requests {
		usage := request.InACP()
		recent := request.Created >= spending.Prompted
		if recent {
			last = last.Plus(usage)
		}
		if usage.Cost == 0 && usage.Total > 0 && request.Model != "" {
			unpriced = append(unpriced, wording.Code(request.Model))
			lastIsPriced = lastIsPriced && !recent
		}
		switch {
		case request.Subagent:
		case request.Summary:
			held = 0
		case usage.Total > 0:
			held = usage.Total
		}
	}
	itemise := func(bill schema.Bill, format string) {
		for _, model := range slices.Sorted(maps.Keys(bill)) {
			name := wording.Cell(wording.Code(termtext.Line(model)))
			details = append(details, row(fmt.Sprintf(format, name), bill[model], true))
			if bill[model].Cost == 0 {
				unpriced = append(unpriced, wording.Code(model))
			}
		}
	}
	itemise(stored.Paid, "– %s")
	itemise(stored.JobsPaid, "– %s "+lang.Sprintf("in jobs"))
	if rest.Total > 0 {
		details = append(details, row("– "+lang.Sprintf("titles and other requests"), rest, true))
	}

	table := []string{
		lang.Sprintf("| Tokens | Input | Cached | Output | Cost |"), "| --- | ---: | ---: | ---: | ---: |",
		row(lang.Sprintf("Last turn"), last, lastIsPriced),
		row(lang.Sprintf("This chat"), whole, unpriced == nil && !stored.Unbilled),
	}
	paragraphs := []string{strings.Join(append(table, details...), "\n"), fullness(held, size)}
	if len(spending.Sessions) > 1 {
		paragraphs = append(paragraphs, lang.Sprintf("Subagents are included."))
	}
	if stored.Unbilled {
		paragraphs = append(paragraphs, lang.Sprintf("OpenCode does not report what `/btw` has cost."))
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
