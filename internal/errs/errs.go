// Package errs defines the library's typed errors, which the root package exposes as
// lamina.ConfigError and lamina.InputError, and the way messages name a setting.
package errs

import (
	"errors"
	"fmt"
)

// Code identifies a kind of error. The values are stable.
type Code string

// The codes of a ConfigError.
const (
	InvalidSetting      Code = "invalid_setting"      // unknown, out of range or unsuited to the data
	ConflictingSettings Code = "conflicting_settings" // valid alone, but not with another setting
)

// The codes of an InputError.
const (
	MalformedInput   Code = "malformed_input"   // bad syntax, text encoding or file structure
	MissingColumn    Code = "missing_column"    // a required column or key is absent
	InvalidValue     Code = "invalid_value"     // a cell or column cannot be parsed or used
	AmbiguousInput   Code = "ambiguous_input"   // the input has more than one interpretation
	InsufficientData Code = "insufficient_data" // too few rows, classes or usable columns
	LimitExceeded    Code = "limit_exceeded"    // the input is beyond a documented limit
)

// ConfigError is an error in a config or in options, as opposed to one in the data.
type ConfigError struct {
	Code Code
	// Key is the config key or option at fault, or empty if there is no single one.
	Key string
	err error
}

// Configf returns a ConfigError with code InvalidSetting. It formats as fmt.Errorf does.
func Configf(key, format string, args ...any) *ConfigError {
	return &ConfigError{Code: InvalidSetting, Key: key, err: fmt.Errorf(format, args...)}
}

// Conflictf returns a ConfigError with code ConflictingSettings.
func Conflictf(key, format string, args ...any) *ConfigError {
	return &ConfigError{Code: ConflictingSettings, Key: key, err: fmt.Errorf(format, args...)}
}

func (e *ConfigError) Error() string { return formatMessage(e.err, e.Code) }

// Unwrap returns the error that was formatted with %w, if any.
func (e *ConfigError) Unwrap() error { return errors.Unwrap(e.err) }

// InputError is an error in the data that a caller supplied.
type InputError struct {
	Code Code
	// Column is the column at fault, or empty.
	Column string
	// Row is the 1-based line or row number that the message gives, or 0.
	Row int
	// Key is the config key or option that the message suggests as a remedy, or empty.
	Key string
	err error
}

// Inputf returns an InputError. It formats as fmt.Errorf does, and takes Key from the
// first setting that the message marks.
func Inputf(code Code, format string, args ...any) *InputError {
	err := fmt.Errorf(format, args...)
	return &InputError{Code: code, Key: findFirstKey(err.Error()), err: err}
}

// WithColumn sets Column and returns e.
func (e *InputError) WithColumn(name string) *InputError {
	e.Column = name
	return e
}

// WithRow sets Row and returns e.
func (e *InputError) WithRow(row int) *InputError {
	e.Row = row
	return e
}

func (e *InputError) Error() string { return formatMessage(e.err, e.Code) }

// Unwrap returns the error that was formatted with %w, if any.
func (e *InputError) Unwrap() error { return errors.Unwrap(e.err) }

// formatMessage falls back to the code for an error that was built as a struct literal.
func formatMessage(err error, code Code) string {
	if err == nil {
		return string(code)
	}
	return err.Error()
}
