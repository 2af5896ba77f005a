package review

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/ora-space/opencode-agent/internal/product"
)

// The parts of SARIF 2.1.0 that a review needs.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID          Severity  `json:"id"`
		Description sarifText `json:"shortDescription"`
		Full        sarifText `json:"fullDescription"`
		Help        sarifText `json:"help"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	// sarifResult is also a notification, which has only a level and a message.
	sarifResult struct {
		Rule      Severity        `json:"ruleId,omitempty"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

var sarifLevels = map[Severity]string{Critical: "error", High: "error", Medium: "warning", Low: "note", Info: "note"}

// SARIF returns the result as a log of SARIF 2.1.0, for encoding as JSON. Only verified
// findings are its results. Failure, if not "", says why the review has ended early.
func (r Result) SARIF(failure string) any {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver = sarifDriver{Name: product.Name, Version: product.Version}
	for _, severity := range worstFirst {
		name := "A reviewer's finding of severity " + string(severity)
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{
			severity, sarifText{name}, sarifText{name + ". The reviewer is a language model."},
			sarifText{"Check the finding against the code before you act on it."},
		})
	}
	for _, f := range r.Findings {
		var at sarifLocation
		at.Physical.Artifact.URI = (&url.URL{Path: f.File}).String()
		at.Physical.Region.StartLine = max(f.Line, 1)
		run.Results = append(run.Results, sarifResult{
			f.Severity, sarifLevels[f.Severity],
			sarifMessage(f.Title + "\n\n" + f.Body + "\n\n" + f.Trigger), []sarifLocation{at},
		})
	}

	invocation := sarifInvocation{Successful: failure == "" && r.Unread.Files == 0}
	notify := func(level, text string) {
		invocation.Notifications = append(invocation.Notifications,
			sarifResult{Level: level, Message: sarifMessage(text)})
	}
	if !invocation.Successful {
		notify("error", cmp.Or(failure, r.Unread.String()))
	}
	for _, f := range r.Unverified {
		notify("note", fmt.Sprintf("Unverified: [%s] %s (%s:%d)\n\n%s", f.Severity, f.Title, f.File, f.Line, f.Body))
	}
	for _, f := range r.Refuted {
		notify("note", fmt.Sprintf("Refuted: [%s] %s (%s)\n\n%s", f.Severity, f.Title, f.place(), f.Check))
	}
	if r.Model != "" {
		notify("note", "Reviewed by "+r.Model)
	}
	run.Invocations = []sarifInvocation{invocation}
	return sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}
}

// sarifMessage doubles braces, which would otherwise be placeholders.
func sarifMessage(text string) sarifText {
	return sarifText{strings.NewReplacer("{", "{{", "}", "}}").Replace(strings.TrimSpace(text))}
}
