package permit

import (
	"encoding/json"
	"net/http"
)

// An Error says why a permit or a receipt was not accepted.
type Error struct {
	// Status is 401, or 400 or 413 for a body that could not be read, or 503
	// when the keys or the store are out of reach.
	Status int `json:"status"`
	// Code is stable: missing, malformed, unknown_key, ended_key,
	// bad_signature, wrong_gateway, wrong_upstream, expired, not_yet_valid,
	// wrong_method, wrong_path, wrong_body, reused, unreadable_body, too_large
	// or unavailable.
	Code string `json:"code"`
	// Detail is safe to show to the sender.
	Detail string `json:"detail"`
	cause  error
}

func (e *Error) Error() string {
	if e.cause != nil {
		return e.Detail + ": " + e.cause.Error()
	}
	return e.Detail
}

// Unwrap returns the error of the key source or the store, if there was one.
func (e *Error) Unwrap() error { return e.cause }

// ServeHTTP answers with the error as an RFC 9457 problem.
func (e *Error) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/problem+json")
	switch e.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", Header)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(struct { // the sender has gone if this fails
		Title string `json:"title"`
		*Error
	}{http.StatusText(e.Status), e})
}

func refuse(code, detail string) *Error {
	return &Error{Status: http.StatusUnauthorized, Code: code, Detail: detail}
}

func unavailable(detail string, cause error) *Error {
	return &Error{Status: http.StatusServiceUnavailable, Code: "unavailable", Detail: detail, cause: cause}
}
