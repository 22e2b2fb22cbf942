package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/lamina/lamina/internal/phrase"
)

const (
	barSteps = 1000
	// Work that ends within progressDelay shows nothing.
	progressDelay = 300 * time.Millisecond
	// lineInterval is the minimum time between lines when standard error is not a terminal.
	lineInterval = 2 * time.Second
)

// progress is the one task that the console is showing.
type progress struct {
	mutex           sync.Mutex
	task            string
	start, nextLine time.Time
	bar             *progressbar.ProgressBar
}

// ShowProgress shows the completed fraction of a task: as a bar on a terminal, and otherwise
// as periodic lines. Any other output ends it.
func (c *Console) ShowProgress(task string, done float64, detail string) {
	p := &c.progress
	p.mutex.Lock()
	defer p.mutex.Unlock()
	now := time.Now()
	if task != p.task {
		p.clear()
		p.task, p.start, p.nextLine = task, now, now.Add(lineInterval/2)
	}
	elapsed := now.Sub(p.start)
	if elapsed < progressDelay || done <= 0 {
		return
	}
	remaining := time.Duration(float64(elapsed) * (1 - min(done, 1)) / done).Round(time.Second)
	if detail != "" {
		detail = phrase.EscapeControls(detail, "") + ", "
	}
	detail += remaining.String() + " left"
	if !c.isTerminal {
		if now.After(p.nextLine) {
			fmt.Fprintf(c.Err, "%s %.0f%%: %s\n", task, 100*done, detail)
			p.nextLine = now.Add(max(lineInterval, elapsed/10))
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(c.Err), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionThrottle(80*time.Millisecond))
	}
	p.bar.Describe(task + ": " + detail)
	_ = p.bar.Set(min(int(done*barSteps), barSteps-1)) // A bar that cannot be drawn is not an error.
}

// EndProgress removes the bar, if there is one.
func (c *Console) EndProgress() {
	c.progress.mutex.Lock()
	defer c.progress.mutex.Unlock()
	c.progress.clear()
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.task, p.bar = "", nil
}
