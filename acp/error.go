package acp

import (
	"encoding/json"
	"errors"
)

// JSON-RPC's error codes.
const (
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Error is the error of a response.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// asError gives err the code and data of an Error that it wraps.
func asError(err error) *Error {
	if wrapped, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: wrapped.Code, Message: err.Error(), Data: wrapped.Data}
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}
