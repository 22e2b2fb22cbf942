package cuda

import (
	"cmp"
	"sync"
)

// launchCycles ends a launch after about 2 ms, so that new runs can join and teams can be resized.
const launchCycles = 4_000_000

// run is a learner's request to make the steps that it has uploaded.
type run struct {
	learner         *Learner
	step, stepCount int
	// laterStepCount estimates the steps of the learner's later runs.
	laterStepCount int
	done           chan error
}

// dispatcher is the queue of runs. One goroutine serves it, as long as it is not empty.
type dispatcher struct {
	mutex     sync.Mutex
	queue     []*run
	isServing bool
}

// execute waits until the GPU has made all steps of r.
func (d *Device) execute(r *run) error {
	r.done = make(chan error, 1)
	q := &d.dispatcher
	q.mutex.Lock()
	q.queue = append(q.queue, r)
	if !q.isServing {
		q.isServing = true
		go d.serve()
	}
	q.mutex.Unlock()
	return <-r.done
}

// next queues the unfinished runs behind those that waited, and takes up to limit from the front.
func (q *dispatcher) next(unfinished []*run, limit int) []*run {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.queue = append(q.queue, unfinished...)
	count := min(len(q.queue), limit)
	runs := q.queue[:count:count]
	q.queue, q.isServing = q.queue[count:], count > 0
	return runs
}

func (d *Device) serve() {
	var unfinished []*run
	for {
		runs := d.dispatcher.next(unfinished, d.blockCount)
		if len(runs) == 0 {
			return
		}
		err := d.withContext(func() error { return d.launch(runs) })
		unfinished = nil
		for _, r := range runs {
			if err != nil || r.step == r.stepCount {
				r.done <- err
			} else {
				unfinished = append(unfinished, r)
			}
		}
	}
}

// launch advances each run by at least one step.
func (d *Device) launch(runs []*run) error {
	var demands []demand
	for _, r := range runs {
		demands = append(demands, demand{r.learner.teams, r.stepCount - r.step + r.laterStepCount})
	}
	var blocks []blockRecord
	leaders, sharedBytes := make([]int, len(runs)), 0
	for i, team := range assignTeams(demands, d.blockCount) {
		r, l := runs[i], runs[i].learner
		leaders[i], sharedBytes = len(blocks), max(sharedBytes, l.countSharedBytes(team))
		blocks = team.appendBlocks(blocks, blockRecord{
			Arena: uint64(l.arena), ProgramBytes: uint32(l.size), Step: uint32(r.step), EndStep: uint32(r.stepCount), CycleLimit: launchCycles,
		}, int(l.header.BatchTiles), d.geometry)
	}
	if err := d.write(d.computeStream, d.blockTable, asBytes(blocks)); err != nil {
		return err
	}
	api, argument := d.driver, &d.blockTable
	started := api.LaunchCooperatively(d.function, uint32(len(blocks)), 1, 1, uint32(d.threadsPerBlock), 1, 1, uint32(sharedBytes), d.computeStream, &argument)
	if err := api.check("training on "+d.Name, cmp.Or(started, api.Synchronize(d.computeStream))); err != nil {
		return err
	}
	err := d.read(d.computeStream, d.blockTable, asBytes(blocks))
	for i, r := range runs {
		r.step = int(blocks[leaders[i]].Step)
	}
	return err
}
