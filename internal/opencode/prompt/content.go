// Package prompt takes a prompt apart as OpenCode would: its slash command, and its attachments.
package prompt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

const sniffSize = 512

// mediaTypes are what both generations give a model, other than text.
var mediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}

// Content is a block of a prompt, with the fields of every type.
type Content struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitempty"`
	Data     string   `json:"data,omitempty"`
	MIME     string   `json:"mimeType,omitempty"`
	URI      string   `json:"uri,omitempty"`
	Name     string   `json:"name,omitempty"`
	Resource resource `json:"resource,omitzero"`
}

type resource struct {
	URI  string `json:"uri"`
	MIME string `json:"mimeType,omitempty"`
	Text string `json:"text,omitempty"`
	Blob string `json:"blob,omitempty"`
}

// HasAttachments reports whether a prompt has anything but text.
func HasAttachments(m acp.Message) bool {
	return slices.ContainsFunc(slices.Collect(rawjson.Value(m.Body()).Get("prompt").Elements()), isAttachment)
}

// FitInTime puts each part of a prompt into a form that reaches the model, and names those that have none.
// OpenCode (1.19.5, 2.2.5) drops audio and a blob without a type in silence, and drops or fails on
// every binary file but mediaTypes. The prompt stays as it is if a linked file is on a disk that is too slow.
func FitInTime(ctx context.Context, m acp.Message) (acp.Message, []string) {
	if !HasAttachments(m) {
		return m, nil
	}
	blocks := Blocks(m)
	if lost, ok := config.InTime(ctx, func() []string { return fitBlocks(blocks) }); ok {
		return m.With(blocks, "params", "prompt"), lost
	}
	return m, nil
}

func fitBlocks(blocks []json.RawMessage) (lost []string) {
	for i, raw := range blocks {
		if !isAttachment(rawjson.Value(raw)) {
			continue
		}
		block := schema.Read[Content](raw)
		changed, ok := block.fit()
		if !ok {
			lost = append(lost, termtext.Line(block.label()))
			changed = Content{Type: "text", Text: "[An attachment cannot be shown to you: " + block.label() + "]"}
		}
		if changed != block {
			blocks[i] = json.RawMessage(rawjson.Encode(changed))
		}
	}
	return lost
}

func isAttachment(block rawjson.Value) bool { return block.Get("type").Text() != "text" }

func (c Content) label() string {
	label := cmp.Or(c.Resource.MIME, c.MIME, c.Type)
	if uri := cmp.Or(c.Resource.URI, c.URI); uri != "" && !strings.HasPrefix(uri, "data:") {
		return uri + " (" + label + ")"
	}
	return label
}

// fit returns the block in a form that both generations pass on.
func (c Content) fit() (Content, bool) {
	_, inline, _ := strings.Cut(c.URI, ";base64,")
	switch {
	case c.Type == "audio":
		return c, false
	case c.Resource.Blob != "":
		return c.fitData(c.Resource.URI, c.Resource.Blob)
	case c.Type == "image" && c.Data != "":
		return c.fitData(c.URI, c.Data)
	case strings.HasPrefix(c.URI, "data:"):
		return c.fitData("", inline)
	case c.Type == "image" && strings.HasPrefix(c.URI, "http"):
		return c, true
	case c.Type == "image" || c.Type == "resource_link":
		return c.fitLink(), c.URI != ""
	}
	return c, true
}

// fitData goes by the content, as 2.x does, whatever type the client has given it.
func (c Content) fitData(uri, encoded string) (Content, bool) {
	if uri == "" || strings.HasPrefix(uri, "data:") {
		uri = cmp.Or(c.Name, "attachment")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch mime := http.DetectContentType(data); {
	case err != nil || len(data) == 0:
	case slices.Contains(mediaTypes, mime) && c.Data != "":
		c.MIME = mime
		return c, true
	case slices.Contains(mediaTypes, mime):
		return Content{Type: "resource", Resource: resource{URI: uri, MIME: mime, Blob: encoded}}, true
	case utf8.Valid(data) && !bytes.Contains(data, []byte{0}):
		return Content{Type: "resource", Resource: resource{URI: uri, Text: string(data)}}, true
	}
	return c, false
}

// fitLink leaves out a link's type, so that 1.x reads the file instead of sending its
// bytes. Of a file that OpenCode cannot attach, the model gets the address.
func (c Content) fitLink() Content {
	name := cmp.Or(c.Name, "attachment")
	if link, err := url.Parse(c.URI); err == nil && link.Scheme == "file" && isOpaque(link.Path) {
		return Content{Type: "text", Text: "[" + name + "](" + c.URI + ")"}
	}
	if c.Type == "resource_link" && c.MIME == "" {
		return c
	}
	return Content{Type: "resource_link", URI: c.URI, Name: name}
}

// isOpaque reports whether the path of a URL is a file that is neither text nor media.
func isOpaque(path string) bool {
	if drive := strings.TrimPrefix(path, "/"); filepath.IsAbs(drive) {
		path = drive
	}
	head, _ := config.ReadHead(path, sniffSize) // What cannot be read is left to OpenCode.
	// Its end may split a character.
	opaque := bytes.Contains(head, []byte{0}) || !utf8.Valid(head[:bytes.LastIndexAny(head, "\n ")+1])
	return opaque && !slices.Contains(mediaTypes, http.DetectContentType(head))
}

// File is an attachment of a command.
type File struct {
	URI  string `json:"uri"`
	Name string `json:"name,omitempty"`
	MIME string `json:"-"`
}

// Input returns all of the prompt but the command's name.
func (p Slash) Input() (arguments string, files []File) {
	var texts []string
	for _, raw := range p.blocks {
		switch block := schema.Read[Content](raw); {
		case block.Data != "":
			files = append(files, File{URI: "data:" + block.MIME + ";base64," + block.Data, MIME: block.MIME})
		case block.Resource.Blob != "":
			mime := block.Resource.MIME
			files = append(files, File{
				"data:" + mime + ";base64," + block.Resource.Blob, filepath.Base(block.Resource.URI), mime,
			})
		case strings.HasPrefix(block.URI, "file:"):
			files = append(files, File{URI: block.URI, Name: block.Name})
		case block.URI != "":
			texts = append(texts, "["+block.Name+"]("+block.URI+")")
		case block.Resource.URI != "":
			texts = append(texts, "["+block.Resource.URI+"]\n"+block.Resource.Text)
		default:
			texts = append(texts, block.Text)
		}
	}
	before, after, _ := strings.Cut(strings.Join(texts, "\n"), "/"+p.Name)
	return trimArguments(after + "\n" + trimBlanks(before)), files
}
