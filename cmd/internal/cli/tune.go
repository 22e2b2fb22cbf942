package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/tune"
)

func init() { commands = append(commands, newTune) }

// TuneFlags are the flags of tune.
type TuneFlags struct {
	TrainFlags
	SpaceFile string
	ConfigOut Destination
	search    tune.Options
}

// Add declares the flags.
func (f *TuneFlags) Add(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	positive := func(destination *int, name, usage string) {
		addFuncFlag(cmd, name, "N", usage, func(text string) (err error) {
			if *destination, err = parseInt(text); err == nil && *destination < 1 {
				err = errors.New("it must be at least 1")
			}
			return err
		})
	}
	positive(&f.search.Trials, "trials", "settings to try (default 48, or as many as --time allows)")
	addStringFlag(cmd, &f.SpaceFile, "space", "FILE", "YAML list of what to vary (default: around the preset's values)")
	positive(&f.search.Keep, "keep", "best trials to blend; 1 keeps the winner alone (default 4, or 1 with the presets plain and fast)")
	positive(&f.search.Round, "round", "trials proposed at once; give about as many as there are cores (default 8, or a sixteenth of --trials)")
	addStringFlag(cmd, &f.ConfigOut, "config-out", "FILE", "config to write, with which train gives the same model (default: the model's name, as .tuned.yaml)")
	f.TrainFlags.Add(cmd)
	cmd.Flag("time").Usage = "bound the search and the final training, such as 5m"
	cmd.Flag("checkpoint").Usage = "keep the search's state in this file (default: the model's name and .search, until the search succeeds)"
	cmd.Flag("from").Hidden, cmd.Flag("members").Hidden = true, true
}

// ResolveSearch returns the config and the search that the flags ask for. It needs no data.
func (f *TuneFlags) ResolveSearch() (lamina.Config, tune.Options, error) {
	o := f.search
	o.Time = f.Options.Time
	config, err := f.Config.Config()
	if err != nil {
		return config, o, err
	}
	if f.From != "" {
		return config, o, Usagef("a search trains new networks, so it takes no --from")
	}
	if f.SpaceFile != "" {
		file, err := os.Open(f.SpaceFile)
		if err != nil {
			return config, o, err
		}
		defer file.Close()
		if o.Space, err = tune.ReadSpace(file); err != nil {
			return config, o, fmt.Errorf("%s: %w", f.SpaceFile, err)
		}
	}
	return config, o, o.Check(config)
}

// CheckConfigOut resolves the config's path, and rejects one that is an input or another output.
func (f *TuneFlags) CheckConfigOut(console *Console, inputs ...string) error {
	model := string(f.Output)
	f.ConfigOut = cmp.Or(f.ConfigOut, Destination(strings.TrimSuffix(model, ".lamina")+".tuned.yaml"))
	if f.ConfigOut.isStdout() {
		return Usagef("standard output is for the scores: give --config-out the name of a file")
	}
	full, _ := filepath.Abs(string(f.ConfigOut))
	for _, other := range []string{model, string(f.OutOfFold), f.Options.Checkpoint} {
		if other, _ = filepath.Abs(other); other == full {
			return Usagef("two outputs are both called %s", f.ConfigOut)
		}
	}
	return cmp.Or(console.CheckOutput(f.ConfigOut, configType, append(inputs, f.SpaceFile, f.Config.File, f.ValidationFile, f.Table.Labels)...),
		console.CheckOutput(f.Output, ModelType, f.SpaceFile))
}

func newTune(console *Console) *cobra.Command {
	var flags TuneFlags
	cmd := &cobra.Command{
		Use:   "tune DATA --target COL",
		Short: "Search for the settings that suit a table, and train with them",
		Long: `Search for the settings that suit a table, and train a model with the best.

Poor trials are dropped after a short evaluation, and new ones are proposed near the good. A
setting that a flag or the config gives stays fixed. Beside the model goes a config with
which train gives the same file.`,
		Example: `  lamina tune houses.csv --target price -o houses.lamina
  lamina tune churn.csv --target left --time 5m --metric roc_auc
  lamina tune houses.csv --target price --space space.yaml --trials 100 --keep 1`,
		Args: RequireArgs("DATA"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.tune(cmd.Context(), console, args[0]) },
	}
	flags.Add(cmd)
	return cmd
}

func (f *TuneFlags) tune(ctx context.Context, console *Console, path string) error {
	start := time.Now()
	f.useDefaultCheckpoint(".search")
	config, options, err := f.ResolveSearch()
	if err != nil {
		return err
	}
	plan, src, err := f.NewPlan(ctx, console, path)
	if err != nil {
		return err
	}
	defer src.Close()
	defer plan.Close()
	if err := f.CheckConfigOut(console, append(slices.Clone(src.Info().Files), path)...); err != nil {
		return err
	}
	search, err := tune.New(plan, config, options)
	if err != nil {
		return err
	}
	console.Logf("Searching %s (preset %s).", strings.Join(search.Keys(), ", "), plan.Config.Preset)
	result, err := search.Run(ctx, tune.Local{
		Threads: f.Table.Threads, Checkpoint: f.Options.Checkpoint, Resume: f.Options.Resume,
		Overwrite: console.overwrite, Warn: console.LogWarning, Progress: console.ShowProgress,
	})
	if errors.Is(err, context.Canceled) {
		return f.describeInterruption(console, err, nil)
	}
	if err == nil {
		err = f.SaveResult(console, result, path, time.Since(start))
	}
	if err == nil {
		f.checkpoint.remove()
	}
	return err
}

// SaveResult saves the model and its config, and shows the leaderboard and the scores.
func (f *TuneFlags) SaveResult(console *Console, result *tune.Result, dataPath string, elapsed time.Duration) error {
	if err := f.ConfigOut.Write(console, func(w io.Writer) error { return configfile.Write(w, result.Config) }); err != nil {
		return err
	}
	train, out := f.TrainFlags, console.Out
	if f.JSON {
		console.Out = io.Discard // The search's own JSON holds train's.
	} else {
		showLeaderboard(console, result.Leaderboard, result.Config.Metric)
	}
	err := train.SaveResult(console, result.Model, result.Summary, dataPath, elapsed)
	if console.Out = out; err != nil {
		return err
	}
	console.Logf("Its settings are in %s; train with --config %[1]s gives the same model.", quoteShellArg(string(f.ConfigOut)))
	if !f.JSON {
		return nil
	}
	return console.PrintJSON(struct {
		trainResult
		Config Destination `json:"config"`
		tune.Leaderboard
	}{newTrainResult(f.Output, result.Model, result.Summary, elapsed), f.ConfigOut, result.Leaderboard})
}

const maxShownTrials = 10

func showLeaderboard(console *Console, board tune.Leaderboard, metric string) {
	header := []string{"trial"}
	for _, rung := range board.Rungs {
		name := phrase.Count(rung.FoldCount, "fold")
		if board.Rungs[0].EpochFraction < 1 {
			name = fmt.Sprintf("%.0f%% run", 100*rung.EpochFraction)
		}
		header = append(header, name)
	}
	families := slices.ContainsFunc(board.Trials, func(t tune.Trial) bool { return t.Family > 0 })
	if families {
		header = append(header, "family")
	}
	cells, failures := [][]string{slices.Concat(header, board.Keys, []string{""})}, []string{}
	for index, t := range board.Trials {
		if t.Failure != "" {
			failures = append(failures, fmt.Sprintf("trial %d: %s", t.Number, t.Failure))
		}
		if !t.Kept && (index >= maxShownTrials || t.Failure != "") {
			continue
		}
		row := make([]string, 1+len(board.Rungs))
		row[0] = strconv.Itoa(t.Number)
		for rung, score := range t.Scores {
			row[1+rung] = FormatNumber(score)
		}
		if families {
			row = append(row, strconv.Itoa(t.Family+1))
		}
		for _, key := range board.Keys {
			row = append(row, formatTrialValue(t.Values[key]))
		}
		cells = append(cells, append(row, strings.TrimSpace(map[bool]string{true: "kept "}[t.Kept]+map[bool]string{true: "(preset)"}[t.Preset])))
	}
	measure := "loss"
	if metric != "r2" && metrics.Get(metric).HigherIsBetter {
		measure = "1 - " + metric
	}
	console.Printf("The best of %s, by held-out %s (lower is better):", phrase.Count(len(board.Trials), "trial"), measure)
	console.WriteTable(console.Out, strings.Repeat("r", len(cells[0])-1)+"l", cells)
	console.Printf("")
	if len(failures) > 0 {
		console.LogNotes([]string{fmt.Sprintf("%s did not finish, such as %s", phrase.Count(len(failures), "trial"), failures[0])})
	}
}

func formatTrialValue(value json.RawMessage) string {
	switch text := string(value); text {
	case "", "null":
		return "-"
	case "[]":
		return "none"
	case strconv.Itoa(int(lamina.FullBatch)):
		return "full"
	default:
		return strings.NewReplacer(`"`, "", "[", "", "]", "").Replace(text)
	}
}
