package cuda

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func forEachProgram(visit func(seed int, n *nn.Network, p *program)) {
	for seed := range 60 {
		drawn := drawProblem(seed, []nn.Precision{nn.Auto, nn.F32, nn.BF16}[seed%3])
		visit(seed, drawn.network, testutil.Must(newProgram(drawn.network, fit.DeviceOptions{Batch: drawn.config.Batch, Precision: drawn.config.Precision})))
	}
}

func TestEachParameterHasItsOwnPositionAndOneUpdate(t *testing.T) {
	forEachProgram(func(seed int, n *nn.Network, p *program) {
		sorted := slices.Compact(slices.Sorted(slices.Values(p.positions)))
		if len(sorted) != len(n.Params) || sorted[0] < 0 || int(slices.Max(sorted)) >= p.tileCount*tileFloats {
			t.Errorf("seed %d: %d parameters have %d positions, from %d to %d", seed, len(n.Params), len(sorted), sorted[0], slices.Max(sorted))
		}
		updateCounts := make([]int, p.tileCount)
		for _, op := range p.updateOps {
			for tile := range op.RowTiles * op.ColumnTiles {
				updateCounts[op.FirstTile+tile]++
			}
		}
		if slices.Min(updateCounts) != 1 || slices.Max(updateCounts) != 1 {
			t.Errorf("seed %d: the tiles have %v updates, expected one each", seed, updateCounts)
		}
	})
}

// span is a range of bytes.
type span struct{ start, size uint32 }

func (s span) overlaps(other span) bool {
	return s.start < other.start+other.size && other.start < s.start+s.size
}

// listSpans returns what an operation reads and writes in the scratch of a tile of rows, and writes in the arena.
func listSpans(op panelOp, batchTiles uint32) (reads, writes, arenaWrites []span) {
	add := func(spans *[]span, size uint32, starts ...uint32) {
		for _, start := range starts {
			if start != 0 {
				*spans = append(*spans, span{start, size})
			}
		}
	}
	operandBytes, matrixBytes := uint32(countTiles(int(op.ColumnCount)))*tileBytes, tileSize*op.MatrixStride
	switch op.Kind {
	case opProduct:
		add(&reads, op.Depth*tileBytes, op.Source, op.SourceLow)
	case opLoad, opLoss:
		add(&reads, matrixBytes, op.Source)
	}
	add(&reads, matrixBytes, op.Normalized)
	add(&writes, matrixBytes, op.Matrix)
	add(&writes, operandBytes, op.Operand, op.OperandLow)
	if op.Activation != 0 {
		add(&writes, operandBytes, op.Derivative, op.DerivativeLow)
	}
	add(&arenaWrites, operandBytes*batchTiles, op.Transposed, op.TransposedLow)
	return reads, writes, arenaWrites
}

// The operations between two barriers run concurrently.
func TestStagesStayInBoundsAndHaveNoConflicts(t *testing.T) {
	forEachProgram(func(seed int, _ *nn.Network, p *program) {
		var stageReads, stageWrites, allArenaWrites []span
		for i, op := range p.panelOps {
			reads, writes, arenaWrites := listSpans(op, p.header.BatchTiles)
			stageReads = append(stageReads, reads...)
			for _, write := range writes {
				if write.start < tileHeaderBytes || write.start+write.size > p.header.TileScratchBytes || write.start%16 != 0 ||
					slices.ContainsFunc(slices.Concat(stageReads, stageWrites), write.overlaps) {
					t.Errorf("seed %d: operation %d writes %+v in a scratch of %d bytes, beside reads %v and writes %v",
						seed, i, write, p.header.TileScratchBytes, stageReads, stageWrites)
				}
				stageWrites = append(stageWrites, write)
			}
			for _, write := range arenaWrites {
				if write.start < p.workspace || write.start+write.size > p.header.Scratch || slices.ContainsFunc(allArenaWrites, write.overlaps) {
					t.Errorf("seed %d: operation %d writes %+v in the arena, beside %v", seed, i, write, allArenaWrites)
				}
				allArenaWrites = append(allArenaWrites, write)
			}
			if op.EndsStage != 0 {
				stageReads, stageWrites = nil, nil
			}
		}
	})
}

func TestTeamsCoverTheBatchWithinSharedMemory(t *testing.T) {
	forEachProgram(func(seed int, _ *nn.Network, p *program) {
		g, batchTiles := newGeometry(1+3*seed, 20<<10+seed<<12), int(p.header.BatchTiles)
		for _, team := range p.listTeams(g) {
			blocks, visitCounts := team.appendBlocks(nil, blockRecord{}, batchTiles, g), make([]int, batchTiles)
			shareEnd := uint32(0)
			for rank, block := range blocks {
				for first := int(block.FirstTile); first < batchTiles && (block.IsCooperative == 0 || rank == 0); first += int(block.PanelStride) {
					for tile := first; tile < min(first+int(block.PanelTiles), batchTiles); tile++ {
						visitCounts[tile]++
					}
				}
				if block.ShareBegin != shareEnd {
					t.Errorf("seed %d, team %+v: block %d starts at share %d, expected %d", seed, team, rank, block.ShareBegin, shareEnd)
				}
				shareEnd = block.ShareEnd
			}
			if slices.Min(visitCounts) != 1 || slices.Max(visitCounts) != 1 || shareEnd != 1<<31 || team.size > g.blockCount || p.countSharedBytes(team) > g.sharedBytes {
				t.Errorf("seed %d, team %+v: visits %v, last share %d, %d of %d shared bytes", seed, team, visitCounts, shareEnd, p.countSharedBytes(team), g.sharedBytes)
			}
		}
	})
}

func TestAssignTeamsFavorsTheLatestFinish(t *testing.T) {
	teams := []team{{size: 1, cycles: 8}, {size: 2, cycles: 4}, {size: 4, cycles: 2}, {size: 8, cycles: 1}}
	for blockCount, expected := range map[int][]int{3: {1, 1, 1}, 6: {1, 4, 1}, 12: {2, 8, 2}, 100: {8, 8, 8}} {
		var sizes []int
		for _, team := range assignTeams([]demand{{teams, 100}, {teams, 500}, {teams, 100}}, blockCount) {
			sizes = append(sizes, team.size)
		}
		if !slices.Equal(sizes, expected) {
			t.Errorf("%d blocks give teams of %v, expected %v", blockCount, sizes, expected)
		}
	}
}

// The kernel would silently ignore a new field of these types, which supportedFields cannot cover.
func TestEveryTrainingFieldIsKnown(t *testing.T) {
	for _, c := range []struct {
		value  any
		fields string
	}{
		{nn.Batch{}, "Rows Numbers IDs Tokens Targets Weights RowIndexes NumberSource"}, // Tokens and TokenRate need Spec.Bags.
		{nn.Dropout{}, "Rate TokenRate Key"},
		{nn.KernelSettings{}.Weight, "Optimizer Scale L1 L2 Beta1 Gain1 Beta2 Gain2 Epsilon DecayFactor Rate AverageRate"},
	} {
		for field := range reflect.TypeOf(c.value).Fields() {
			if !slices.Contains(strings.Fields(c.fields), field.Name) {
				t.Errorf("%T.%s is new: implement it or reject it in findUnsupportedFeature, and then list it here", c.value, field.Name)
			}
		}
	}
}

func newSimpleNetwork(hidden ...nn.Layer) *nn.Network {
	spec := nn.Spec{Numbers: 2, Layers: append(hidden, nn.Dense(1, nn.Identity)), Heads: []nn.Head{{Width: 1, Loss: nn.Squared}}}
	return testutil.Must(nn.New(spec, nn.Start{}))
}

func TestUnsupportedNetworksAreNamed(t *testing.T) {
	masked := nn.Dense(1, nn.ReLU)
	masked.Mask = []bool{true, false}
	mixed := nn.Layer{Width: 2, Activations: []nn.ActivationRun{{Count: 1, Activation: nn.ReLU}, {Count: 1, Activation: nn.Tanh}}}
	for expected, c := range map[string]struct {
		network *nn.Network
		batch   int
	}{
		"missing links":       {newSimpleNetwork(masked), 1},
		"several activations": {newSimpleNetwork(mixed), 1},
		"step":                {newSimpleNetwork(nn.Dense(2, nn.Step)), 1},
		"many layers":         {newSimpleNetwork(slices.Repeat([]nn.Layer{nn.Dense(2, nn.ReLU)}, 200)...), 1},
		"2 GiB":               {newSimpleNetwork(nn.Dense(1000, nn.ReLU)), 1 << 20},
	} {
		_, err := newProgram(c.network, fit.DeviceOptions{Batch: c.batch})
		if unsupported, ok := errors.AsType[*fit.UnsupportedError](err); !ok || !strings.Contains(unsupported.Feature, expected) {
			t.Errorf("got %v, expected an UnsupportedError with %q", err, expected)
		}
	}
}

func TestFeaturesOutsideTheAllowlistsAreRejected(t *testing.T) {
	type Extension struct{ Unset, Set []int }
	if actual := findUnsupportedField(reflect.ValueOf([]Extension{{Unset: []int{}}, {Set: []int{0}}})); actual != "Extension.Set" {
		t.Errorf("got %q, expected Extension.Set", actual)
	}
	for expected, change := range map[string]func(*nn.Spec){
		"text inputs":         func(s *nn.Spec) { s.Bags = []nn.Bag{{TokenCount: 5, Width: 2}} },
		"the focal loss":      func(s *nn.Spec) { s.Heads[0].Loss = "focal" },
		"the sine activation": func(s *nn.Spec) { s.Layers[0] = nn.Dense(1, "sine") },
	} {
		spec := newSimpleNetwork().Spec
		if change(&spec); findUnsupportedFeature(&spec) != expected {
			t.Errorf("got %q, expected %q", findUnsupportedFeature(&spec), expected)
		}
	}
}
