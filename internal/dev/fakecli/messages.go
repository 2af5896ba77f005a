package fakecli

// What the fake sends, apart from the messages that are spelt out as JSON text.
type (
	// sessionResult answers the requests that open a session or set an option.
	sessionResult struct {
		ConfigOptions []configOption `json:"configOptions,omitempty"`
		Models        *legacyModels  `json:"models,omitempty"`
		SessionID     string         `json:"sessionId,omitempty"`
	}
	configOption struct {
		Category     string   `json:"category"`
		CurrentValue string   `json:"currentValue"`
		ID           string   `json:"id"`
		Name         string   `json:"name"`
		Options      []choice `json:"options"`
		Type         string   `json:"type"`
	}
	// A choice has a Value, or is a Group of Options, or is one of legacyModels.
	choice struct {
		Group   string   `json:"group,omitempty"`
		ModelID string   `json:"modelId,omitempty"`
		Name    string   `json:"name"`
		Options []choice `json:"options,omitempty"`
		Value   string   `json:"value,omitempty"`
	}
	legacyModels struct {
		Available []choice `json:"availableModels"`
		Current   string   `json:"currentModelId"`
	}
	sessionInfo struct {
		Cwd       string `json:"cwd"`
		SessionID string `json:"sessionId"`
		Title     string `json:"title"`
	}
)
