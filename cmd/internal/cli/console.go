package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lamina/lamina/internal/phrase"
)

// Console writes results to standard output, and everything else to standard error.
type Console struct {
	// Out receives raw results. Printf and WriteTable escape control characters first.
	Out io.Writer
	Err io.Writer

	out        *errorTrackingWriter
	isTerminal bool // standard error is a terminal
	overwrite  bool // --overwrite
	progress   progress
	commands   []*cobra.Command // supply the flag names for formatFlags
}

// errorTrackingWriter records a failed write, so that a full disk fails the command.
type errorTrackingWriter struct {
	io.Writer
	err error
}

func (w *errorTrackingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.err = err
	}
	return n, err
}

// NewConsole returns the process's console.
func NewConsole() *Console {
	out := &errorTrackingWriter{Writer: os.Stdout}
	return &Console{Out: out, Err: os.Stderr, out: out, isTerminal: term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"}
}

// Printf writes a line of a result.
func (c *Console) Printf(format string, args ...any) {
	c.EndProgress()
	fmt.Fprintln(c.Out, phrase.EscapeControls(fmt.Sprintf(format, args...), "\n"))
}

// Logf writes a line to standard error.
func (c *Console) Logf(format string, args ...any) {
	c.EndProgress()
	fmt.Fprintln(c.Err, phrase.EscapeControls(fmt.Sprintf(format, args...), "\n"))
}

// LogNotes writes each note on a line.
func (c *Console) LogNotes(notes []string) {
	for _, note := range notes {
		c.logLabeled("note:", lipgloss.NewStyle().Foreground(lipgloss.Yellow), note)
	}
}

// LogWarning writes a problem that does not stop the command.
func (c *Console) LogWarning(message string) {
	c.logLabeled("warning:", lipgloss.NewStyle().Foreground(lipgloss.Yellow).Bold(true), message)
}

// LogError writes an error.
func (c *Console) LogError(err error) {
	c.logLabeled("error:", lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true), err.Error())
}

func (c *Console) logLabeled(label string, style lipgloss.Style, text string) {
	c.EndProgress()
	if c.isTerminal && os.Getenv("NO_COLOR") == "" {
		label = style.Render(label)
	}
	fmt.Fprintln(c.Err, label, phrase.EscapeControls(c.formatFlags(text), "\n\t"))
}

// PrintJSON writes a result as JSON.
func (c *Console) PrintJSON(value any) error {
	c.EndProgress()
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_ = c.copyWithFlags(c.Out, document.Bytes()) // Execute reports a failed write, after the command's files are saved.
	return nil
}

// WriteTable writes indented, aligned rows to Out or Err. Align has an l or r for each
// column; its last letter applies to the remaining columns.
func (c *Console) WriteTable(w io.Writer, align string, rows [][]string) {
	c.EndProgress()
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i] = phrase.EscapeControls(row[i], "")
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], lipgloss.Width(row[i]))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			pad := strings.Repeat(" ", widths[i]-lipgloss.Width(cell))
			if align[min(i, len(align)-1)] == 'r' {
				line.WriteString("  " + pad + cell)
			} else {
				line.WriteString("  " + cell + pad)
			}
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	fmt.Fprint(w, text.String())
}

// FormatNumber writes a measurement with about four significant digits.
func FormatNumber(v float64) string {
	size := math.Abs(v)
	if size != 0 && (size < 1e-4 || size >= 1e12) {
		return strconv.FormatFloat(v, 'e', 3, 64)
	}
	decimals := 4
	if size != 0 {
		decimals = max(0, 3-int(math.Floor(math.Log10(size))))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// quoteShellArg quotes an argument of a command that the user may paste.
func quoteShellArg(word string) string {
	if regexp.MustCompile(`^[\w./:@%+,][\w./:@%+,=-]*$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (c *Console) sharesTerminal() bool { return c.isTerminal && term.IsTerminal(int(os.Stdout.Fd())) }
