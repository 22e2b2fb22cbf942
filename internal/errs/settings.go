package errs

import "regexp"

// settingPattern matches `key` and `key: value`. Its first alternative consumes
// double-quoted strings, which hold users' text.
var settingPattern = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|` + "`([a-z][a-z0-9_]*)(?:: ([^`\n]+))?`")

// ReplaceSettings rewrites each setting that a message marks. Errors and notes mark a
// config key or option as it is written in YAML, between backticks: `epochs`, or
// `task: regression`. value is empty for a bare key. If replace returns false, the
// mark is kept.
func ReplaceSettings(message string, replace func(key, value string) (string, bool)) string {
	return settingPattern.ReplaceAllStringFunc(message, func(match string) string {
		if groups := settingPattern.FindStringSubmatch(match); groups[1] != "" {
			if text, ok := replace(groups[1], groups[2]); ok {
				return text
			}
		}
		return match
	})
}

func findFirstKey(message string) string {
	for _, groups := range settingPattern.FindAllStringSubmatch(message, -1) {
		if groups[1] != "" {
			return groups[1]
		}
	}
	return ""
}
