package cli

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// formatFlags replaces each setting that a library message marks, such as
// `task: regression`, by its flag. A config key that has no flag stays as it is.
func (c *Console) formatFlags(message string) string {
	return errs.ReplaceSettings(message, func(key, value string) (string, bool) {
		name := cmp.Or(findSetting(key).Flag, strings.ReplaceAll(key, "_", "-"))
		for _, cmd := range c.commands {
			switch flag := cmd.Flags().Lookup(name); {
			case flag == nil:
			case value == "":
				return "--" + name, true
			case flag.NoOptDefVal != "":
				return "--" + name + "=" + value, true
			default:
				return "--" + name + " " + formatMapEntry(value), true
			}
		}
		return "", false
	})
}

// formatMapEntry converts the YAML value {"name": value} to the argument name=value. It returns
// any other value unchanged.
func formatMapEntry(value string) string {
	quoted, err := strconv.QuotedPrefix(strings.TrimPrefix(value, "{"))
	if err != nil || value[0] != '{' {
		return value
	}
	name, _ := strconv.Unquote(quoted)
	return quoteShellArg(phrase.EscapeControls(name, "") + "=" + strings.Trim(value[1+len(quoted):], ": }"))
}

// copyWithFlags writes a JSON document to w, applying formatFlags to its notes and messages.
func (c *Console) copyWithFlags(w io.Writer, document []byte) error {
	if !bytes.Contains(document, []byte("`")) {
		_, err := w.Write(document)
		return err
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowDuplicateNames(true))
	encoder := jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true))
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if token.Kind() == '"' {
			if path := decoder.StackPointer(); path.Parent().LastToken() == "notes" || path.LastToken() == "message" {
				token = jsontext.String(c.formatFlags(token.String()))
			}
		}
		if err := encoder.WriteToken(token); err != nil {
			return err
		}
	}
}
