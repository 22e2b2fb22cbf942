package lamina

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/ensemble"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/split"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/table"
)

// Plan is a table that has been read, with the resolved config and the folds to train on.
// Use it to see what [Train] would do before doing it, or to start a search with package tune.
type Plan struct {
	// Config has every value resolved.
	Config   Config
	Schema   *features.Schema
	RowCount int
	// Notes tell how the table was read and what follows from it.
	Notes []string

	requested      Config // as it was given
	options        Options
	revision       int
	memory         *train.MemoryBudget // shared with the plans from With
	data, external *features.Data      // external has validation rows from another table
	digest         train.RowDigest
	getStructure   func() (split.Structure, error)
	work           *ensemble.Work
	allowedRows    split.RowSet // if set, the only rows to train or validate on
}

// NewPlan reads a table and resolves the config for it. Close the plan when done.
func NewPlan(ctx context.Context, src table.Source, c Config, o Options) (*Plan, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	base := &Plan{options: o, revision: train.LatestRevision, memory: train.NewMemoryBudget(o.Memory)}
	if o.Resume {
		base.revision = readRevision(o.Checkpoint)
	}
	err := base.readTables(ctx, src, c)
	var p *Plan
	if err == nil {
		p, err = base.With(c)
	}
	if err != nil {
		base.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plan) readTables(ctx context.Context, src table.Source, c Config) (err error) {
	options := features.ReadOptions{
		Targets: c.Targets, Drop: c.Drop, Task: c.Task, Types: c.Types, Inputs: c.Inputs,
		Weight: c.RowWeight, Group: c.Group, Time: c.TimeColumn, KeepOutliers: valueOf(c.KeepOutliers),
		Tasks: map[string]string{}, Classes: map[string][]string{},
		Version1: p.revision == 1, Memory: p.options.Memory, Threads: p.options.Threads,
	}
	options.AvoidText = c.isClassical()
	options.NoCategoryNGrams = cmp.Or(c.Preset, c.impliedPreset(p.revision)) == Plain && valueOf(c.CategoryTextWidth) == 0
	if options.Inputs == nil {
		options.Inputs = train.ColumnsRead(convertLayers(c.Layers))
	}
	for target, head := range c.Heads {
		if head.Classes != nil {
			options.Classes[target], head.Task = head.Classes, cmp.Or(head.Task, classification)
		}
		if head.Task != "" {
			options.Tasks[target] = head.Task
		}
	}
	switch from := p.options.From; {
	case from != nil:
		if src, err = from.Schema.Reopen(src, false); err == nil {
			p.data, err = features.ReadWithSchema(ctx, src, from.Schema, options)
		}
	case options.Version1:
		if src, err = table.Reopen(src, table.Conversion{}, false); err == nil {
			p.data, err = features.Read(ctx, src, options)
		}
	default:
		if p.data, err = features.Read(ctx, src, options); err == nil {
			p.data.Schema.SetConversion(src.Info())
		}
	}
	if err != nil {
		return err
	}
	p.Schema, p.RowCount = p.data.Schema, p.data.RowCount
	var unusedID *split.UnusedID
	if p.revision >= 2 && c.Group == "" && p.options.From == nil {
		if unusedID, err = split.ReadUnusedID(ctx, src, p.Schema); err != nil {
			return err
		}
	}
	p.getStructure = sync.OnceValues(func() (split.Structure, error) { return split.Analyze(p.data, unusedID) })
	if len(p.Schema.Targets()) == 0 {
		return newNoTargetError(src)
	}
	if validation := p.options.Validation; validation != nil {
		if validation, err = p.Schema.Reopen(validation, false); err == nil {
			p.external, err = features.ReadWithSchema(ctx, validation, p.Schema, options)
		}
	}
	return err
}

func newNoTargetError(src table.Source) error {
	switch src.Info().Format {
	case "idx":
		return errs.Configf("labels", "%s has images but no labels: name their file with `labels`", src.Name())
	case "images":
		if len(src.Columns()) <= 2 {
			return errs.Inputf(errs.InsufficientData, "%s has images but no labels: put each class in its own subdirectory, or name a table of them with `labels`", src.Name())
		}
	}
	return errs.Configf("targets", "no target is named: choose the column to predict from %s", phrase.List(src.Columns()))
}

// With returns a plan for another config on the same rows and columns. It shares them
// with p, and needs no Close of its own.
func (p *Plan) With(c Config) (*Plan, error) {
	err := c.Validate()
	if err != nil {
		return nil, err
	}
	var resolved Config
	if from := p.options.From; from != nil {
		resolved, err = resolveContinuation(from, c, p.problem())
	} else {
		resolved, err = resolve(c, p.problem())
	}
	if err != nil {
		return nil, err
	}
	return p.withResolved(c, resolved)
}

func (p *Plan) problem() problem {
	result := problem{schema: p.Schema, rowCount: p.RowCount, external: p.external != nil, revision: p.revision}
	if p.revision >= 2 && p.options.From == nil { // A continued model keeps its positive class.
		result.classWeights = p.data.ClassWeights()
	}
	return result
}

// readRevision returns the revision of the checkpoint at path, or the latest if there is none.
// Running reports a file that cannot be read.
func readRevision(path string) int {
	for _, kind := range []jobs.Kind{jobs.Training, jobs.Search} {
		if _, revision, err := (jobs.CheckpointFile{Path: path, Kind: kind}).ReadHeader(); err == nil {
			return revision
		}
	}
	return train.LatestRevision
}

// WithRevisionOf returns the plan with the presets that checkpoint was started with. It is for tune.
func (p *Plan) WithRevisionOf(checkpoint *jobs.Checkpoint) (*Plan, error) {
	q := *p
	if q.revision = checkpoint.Revision; q.revision == 1 {
		var err error
		if q.data, err = p.data.WithVersion1Dates(); err == nil && p.external != nil {
			q.external, err = p.external.WithVersion1Dates()
		}
		if err != nil {
			return nil, err
		}
		q.Schema = q.data.Schema
	}
	return q.With(p.requested)
}

func (p *Plan) withResolved(requested, resolved Config) (*Plan, error) {
	q := *p
	q.requested, q.Config = requested, resolved
	setup := newSetup(&q.Config, p.Schema, p.options.From)
	setup.Data, setup.External, setup.Threads, setup.Revision = p.data, p.external, p.options.Threads, p.revision
	setup.Memory = p.memory
	var err error
	if q.digest, err = setup.MeasureTargets(); err != nil {
		return nil, err
	}
	if err := setup.WidenPretrainedRanges(); err != nil {
		return nil, err
	}
	q.work = &ensemble.Work{
		Setup: setup, Blend: valueOf(resolved.Blend), Calibrate: valueOf(resolved.Calibrate),
		Refit:      (valueOf(resolved.Refit) || valueOf(resolved.MergeFolds)) && resolved.holdsOut() && p.external == nil,
		MergeFolds: valueOf(resolved.MergeFolds), Race: valueOf(resolved.Race),
		HasFixedMemberCount: requested.Members != nil, TimeLimit: p.options.Time, Identity: q.identify,
	}
	if resolved.holdsOut() {
		if err := q.splitRows(); err != nil {
			return nil, err
		}
	}
	if p.options.From != nil {
		if err := q.addContinuation(); err != nil {
			return nil, err
		}
	}
	q.Notes = slices.Clone(p.data.Notes)
	if p.external != nil {
		for _, note := range p.external.Notes {
			q.Notes = append(q.Notes, "validation file: "+note)
		}
	}
	if resolved.holdsOut() || p.options.From != nil { // A continued model keeps its calibration.
		q.Notes = append(q.Notes, q.work.DescribeProbes()...)
		return &q, nil
	}
	if valueOf(requested.Validation) > 0 || (requested.Validation == nil && p.RowCount < split.MinRowCount) {
		q.Notes = append(q.Notes, fmt.Sprintf("%s are too few to hold any out, so the model trains on all of them, uncalibrated", phrase.Count(p.RowCount, "row")))
	}
	for _, target := range setup.Targets {
		if target.Threshold.IsFitted() {
			return nil, errs.Configf("threshold", "the threshold %q is chosen on held-out rows, and there are none; give a probability instead", resolved.Heads[target.Head.Target].Threshold)
		}
	}
	return &q, nil
}

func (p *Plan) splitRows() (err error) {
	c := &p.Config
	o := ensemble.SplitOptions{
		FoldCount: valueOf(c.Folds), Fraction: valueOf(c.Validation), Group: c.Group, TimeColumn: c.TimeColumn,
		Structure: split.Structure{Key: split.KeyByInputs}, AllowedRows: p.allowedRows,
	}
	if p.revision >= 2 && p.external == nil {
		if o.Structure, err = p.getStructure(); err != nil {
			return err
		}
		o.ScoresUnseen = p.options.From == nil && (c.ScoreUnseen == nil || *c.ScoreUnseen)
	}
	return p.work.SplitRows(o)
}

// Nested is With on the rows that p's first fold trains on, as in nested cross-validation.
// That fold's validation rows, or the validation table, are neither trained nor scored on.
func (p *Plan) Nested(c Config) (*Plan, error) {
	inner := *p
	inner.external = nil
	if p.FoldCount() > 0 {
		inner.allowedRows = p.work.Folds[0].Train
	}
	return inner.With(c)
}

// Close releases the rows, which may be in a temporary file.
func (p *Plan) Close() (err error) {
	for _, data := range []*features.Data{p.data, p.external} {
		if data != nil {
			err = errors.Join(err, data.Close())
		}
	}
	return err
}

// Fingerprint identifies the parsed rows, whatever the format that they came in.
func (p *Plan) Fingerprint() [32]byte {
	sum := p.data.Fingerprint()
	if p.external != nil {
		other := p.external.Fingerprint()
		sum = sha256.Sum256(append(sum[:], other[:]...))
	}
	return sum
}

// FoldCount is the number of sets of validation rows: 0, 1 or the config's folds.
func (p *Plan) FoldCount() int { return len(p.work.Folds) }

// ValidationRowCount is the number of validation rows of all folds.
func (p *Plan) ValidationRowCount() int { return p.work.ValidationRowCount() }

// Families returns the complete settings of each kind of network.
func (p *Plan) Families() []Settings { return p.Config.families() }

// MemberCount is the number of networks that are trained before any refit.
func (p *Plan) MemberCount() int { return p.work.MemberCount() }

// Work returns the plan's jobs, which tune and the cluster schedule. Other programs call Train.
func (p *Plan) Work() *ensemble.Work { return p.work }
