package parallel

import "time"

var clockStart = time.Now()

// now reads only the monotonic clock, which is half the cost of time.Now.
func now() time.Duration { return time.Since(clockStart) }

// backoff suspends parallel execution, for exponentially longer periods, while it is slower than serial
// execution. That happens on a busy machine, where a preempted worker delays a round by milliseconds.
type backoff struct {
	timeSaved time.Duration // recently, compared with serial execution
	duration  time.Duration // of the last suspension
	deadline  time.Duration // the end of that suspension; 0 once it has passed
}

const (
	maxTimeSaved = 20 * time.Millisecond // enough that a rare preemption causes no suspension
	maxTimeLost  = 2 * time.Millisecond
	minBackoff   = 10 * time.Millisecond
	maxBackoff   = 500 * time.Millisecond
)

// record accounts for a round that finished at end, took elapsed, and would have taken about serialTime on
// one thread.
func (l *backoff) record(end, elapsed, serialTime time.Duration) {
	// Breaking even counts as a loss, since spinning workers use CPU time.
	l.timeSaved += serialTime - elapsed - elapsed/16
	switch {
	case l.timeSaved >= maxTimeSaved:
		l.timeSaved, l.duration = maxTimeSaved, 0
	case l.timeSaved < -maxTimeLost:
		l.duration = min(max(2*l.duration, minBackoff), maxBackoff)
		l.timeSaved, l.deadline = 0, end+l.duration
	}
}

func (l *backoff) isActive() bool {
	if l.deadline != 0 && now() >= l.deadline {
		l.deadline = 0
	}
	return l.deadline != 0
}
