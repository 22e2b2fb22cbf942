package ensemble

import (
	"context"
	"encoding/json"

	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/train"
)

// PrepareCheckpoint decodes a checkpoint's outputs, within the memory budget. If the checkpoint had
// another time limit, it plans the round again, so that the new limit counts from now.
func (w *Work) PrepareCheckpoint(ctx context.Context, c *jobs.Checkpoint) error {
	err := c.ReplaceOutputs(func(output jobs.Output) (jobs.Output, error) {
		result, err := train.DecodeResult(output)
		if err == nil {
			w.SpillSnapshots(result)
		}
		return result, err
	})
	var saved timeState
	if err == nil && len(c.Round.State) > 0 {
		err = json.Unmarshal(c.Round.State, &saved)
	}
	if err != nil || saved.Limit == w.TimeLimit {
		return err
	}
	return c.Replan(ctx, w)
}
