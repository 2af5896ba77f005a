package mockmodel

import (
	"cmp"
	"crypto/rand"
	"maps"
)

// Every answer has cost this many tokens.
const inputTokens, outputTokens = 10, 5

// completions is OpenAI's chat completions.
type completions struct {
	model string
	begun bool
	calls int
}

func (c *completions) begin(model string) []object {
	c.model = model
	return nil
}

func (c *completions) chunk(delta object, reason any) []object {
	if !c.begun {
		c.begun = true
		delta["role"] = "assistant"
	}
	return []object{{
		"id": "chatcmpl-mock", "object": "chat.completion.chunk", "created": 1, "model": c.model,
		"choices": []object{{"index": 0, "delta": delta, "finish_reason": reason}},
	}}
}

func (c *completions) text(word string, isThought bool) []object {
	if isThought {
		return c.chunk(object{"reasoning_content": word}, nil)
	}
	return c.chunk(object{"content": word}, nil)
}

func (c *completions) call(id, name string) []object {
	c.calls++
	call := object{
		"index":    c.calls - 1,
		"id":       id,
		"type":     "function",
		"function": object{"name": name, "arguments": ""},
	}
	return c.chunk(object{"tool_calls": []object{call}}, nil)
}

func (c *completions) arguments(piece string) []object {
	return c.chunk(object{"tool_calls": []object{{"index": c.calls - 1, "function": object{"arguments": piece}}}}, nil)
}

func (c *completions) finish(reason string) []object {
	if reason == NoReason {
		return []object{nil}
	}
	last := c.chunk(object{}, reason)
	last[0]["usage"] = object{
		"prompt_tokens": inputTokens, "completion_tokens": outputTokens, "total_tokens": inputTokens + outputTokens,
	}
	return append(last, nil)
}

// messages is Anthropic's.
type messages struct {
	blocks int
	open   any // the type of the latest block
}

func (*messages) begin(model string) []object {
	return []object{{"type": "message_start", "message": object{
		"id": "msg_mock", "type": "message", "role": "assistant", "model": model, "content": []object{},
		"usage": object{"input_tokens": inputTokens, "output_tokens": 0},
	}}}
}

func (m *messages) delta(delta object) object {
	return object{"type": "content_block_delta", "index": m.blocks - 1, "delta": delta}
}

// next closes the open block, and opens another unless that is nil.
func (m *messages) next(block object) (events []object) {
	if m.open == "thinking" {
		events = append(events, m.delta(object{"type": "signature_delta", "signature": Sealed}))
	}
	if m.open != nil {
		events = append(events, object{"type": "content_block_stop", "index": m.blocks - 1})
	}
	if m.open = block["type"]; block != nil {
		events = append(events, object{"type": "content_block_start", "index": m.blocks, "content_block": block})
		m.blocks++
	}
	return events
}

func (m *messages) text(word string, isThought bool) (events []object) {
	kind := map[bool]string{false: "text", true: "thinking"}[isThought]
	if m.open != kind {
		events = m.next(object{"type": kind, kind: ""})
	}
	return append(events, m.delta(object{"type": kind + "_delta", kind: word}))
}

func (m *messages) call(id, name string) []object {
	return m.next(object{"type": "tool_use", "id": id, "name": name, "input": object{}})
}

func (m *messages) arguments(piece string) []object {
	return []object{m.delta(object{"type": "input_json_delta", "partial_json": piece})}
}

func (m *messages) finish(reason string) []object {
	reasons := map[string]string{"tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
	return append(m.next(nil), object{
		"type":  "message_delta",
		"delta": object{"stop_reason": cmp.Or(reasons[reason], "end_turn")},
		"usage": object{"output_tokens": outputTokens},
	}, object{"type": "message_stop"})
}

// responses is OpenAI's.
type responses struct {
	items   int
	open    object
	content string
}

func (*responses) begin(model string) []object {
	return []object{
		{"type": "response.created", "response": object{"id": "resp_mock", "created_at": 1, "model": model}},
	}
}

// next closes the open item, and opens another unless that is nil.
func (r *responses) next(item object) (events []object) {
	if done := maps.Clone(r.open); done != nil {
		done["status"] = "completed"
		switch done["type"] {
		case "message":
			done["content"] = []object{{"type": "output_text", "text": r.content, "annotations": []object{}}}
		case "reasoning":
			done["summary"] = []object{{"type": "summary_text", "text": r.content}}
		default:
			done["arguments"] = r.content
		}
		events = append(events, object{"type": "response.output_item.done", "output_index": r.items - 1, "item": done})
	}
	r.content = ""
	if r.open = item; item != nil {
		item["id"] = "item_" + rand.Text()[:12]
		events = append(events, object{"type": "response.output_item.added", "output_index": r.items, "item": item})
		r.items++
	}
	return events
}

func (r *responses) delta(of, piece string) object {
	r.content += piece
	return object{
		"type": "response." + of + ".delta", "delta": piece,
		"item_id": r.open["id"], "output_index": r.items - 1, "content_index": 0, "summary_index": 0,
	}
}

func (r *responses) text(word string, isThought bool) (events []object) {
	item := object{"type": "message", "role": "assistant", "content": []object{}}
	of := "output_text"
	if isThought {
		item = object{"type": "reasoning", "summary": []object{}, "encrypted_content": Sealed}
		of = "reasoning_summary_text"
	}
	if r.open["type"] != item["type"] {
		events = r.next(item)
	}
	return append(events, r.delta(of, word))
}

func (r *responses) call(id, name string) []object {
	return r.next(object{"type": "function_call", "call_id": id, "name": name, "arguments": ""})
}

func (r *responses) arguments(piece string) []object {
	return []object{r.delta("function_call_arguments", piece)}
}

func (r *responses) finish(string) []object {
	usage := object{
		"input_tokens":  inputTokens,
		"output_tokens": outputTokens,
		"total_tokens":  inputTokens + outputTokens,
	}
	return append(r.next(nil), object{
		"type": "response.completed", "response": object{"id": "resp_mock", "status": "completed", "usage": usage},
	})
}
