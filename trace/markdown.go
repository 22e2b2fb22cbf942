package trace

import (
	"io"
	"strings"

	"github.com/lamina/lamina/internal/phrase"
)

// Markdown writes sections as GitHub-flavored Markdown, with all names escaped.
func Markdown(w io.Writer, sections []Section) error {
	var out strings.Builder
	for i, section := range sections {
		if i > 0 {
			out.WriteString("\n")
		}
		out.WriteString("### " + escapeMarkdown(section.Title) + "\n")
		for _, line := range section.Text {
			out.WriteString("\n" + escapeListMarker(escapeMarkdown(line)) + "\n")
		}
		for r, row := range section.Table {
			if r == 0 {
				out.WriteString("\n")
			}
			for _, cell := range row {
				out.WriteString("| " + escapeMarkdown(cell) + " ")
			}
			out.WriteString("|\n")
			if r == 0 {
				out.WriteString(strings.NewReplacer("l", "|:--", "r", "|--:").Replace(section.Align) + "|\n")
			}
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func escapeMarkdown(text string) string {
	var out strings.Builder
	for _, r := range phrase.EscapeControls(text, "") {
		if strings.ContainsRune("\\`*_[]<>|&#~$@", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// escapeListMarker keeps a line that starts with a name such as "- a" or "1. b" from becoming a list.
func escapeListMarker(line string) string {
	line = strings.TrimLeft(line, " ")
	if rest := strings.TrimLeft(line, "0123456789"); strings.IndexAny(rest, "-+.)") == 0 {
		return line[:len(line)-len(rest)] + "\\" + rest
	}
	return line
}
