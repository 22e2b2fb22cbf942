package cuda

import (
	"math"
	"slices"
)

// geometry is the resources that a launch divides.
type geometry struct {
	blockCount, threadsPerBlock int
	// sharedBytes is the most shared memory of a block.
	sharedBytes int
}

func newGeometry(processorCount, maxSharedBytes int) geometry {
	// What a block does not take as shared memory is its first-level cache.
	const preferredSharedBytes = 195 << 10
	return geometry{blockCount: processorCount, threadsPerBlock: maxThreadsPerBlock, sharedBytes: min(maxSharedBytes, preferredSharedBytes)}
}

// team is a way to train one network on some blocks. It affects speed, and never a result.
type team struct {
	size int
	// Each block takes panels of panelTiles tiles of rows, in its shared memory. If panelTiles is 0 the
	// team is cooperative: it divides each operation on the whole batch, with a barrier in between.
	panelTiles int
	// cycles estimates the time of a step.
	cycles float64
}

// Costs in cycles of one block.
const (
	stageCycles      = 1200 // the latency of any operation
	barrierCycles    = 2500 // of a team
	productCycles    = 5    // of two tiles
	weightTileCycles = 9    // to fetch a tile of weights
	epilogueCycles   = 60   // of a tile
	basisCycles      = 2    // of a basis function, for four outputs and a tile of rows
	stateTileCycles  = 160  // to update a tile of parameters
)

// Groups of 2 × 2 tiles load less than single tiles, but need enough tasks to keep the warps busy.
const (
	minPanelGroupsPerWarp  = 0.7
	minUpdateGroupsPerWarp = 0.5
)

// workload counts what a step of a program does.
type workload struct {
	stageCount, rowTileCycles, weightCycles, updateCycles float64
}

func (p *program) measureWorkload() (w workload) {
	for _, op := range p.panelOps {
		tileCount := float64(countTiles(int(op.ColumnCount)))
		w.stageCount += float64(op.EndsStage)
		w.rowTileCycles += tileCount * epilogueCycles
		switch op.Kind {
		case opProduct:
			productCount := tileCount * float64(op.Depth*(1+2*toFlag(op.WeightsLow != 0)))
			w.rowTileCycles += productCount * productCycles
			w.weightCycles += productCount * weightTileCycles
		case opEmbed, opEmbedBackward:
			w.rowTileCycles += float64(op.ColumnCount*op.Depth*op.BasisCount) * basisCycles
		}
	}
	w.updateCycles = float64(p.tileCount) * (stateTileCycles + productCycles*float64(p.header.BatchTiles))
	return w
}

// countMaxPanelTiles returns how many tiles of rows fit in a block's shared memory.
func (p *program) countMaxPanelTiles(g geometry) int {
	return max(0, g.sharedBytes-sharedHeaderBytes-p.size-p.countScratchBytes(0)) / int(p.header.TileScratchBytes)
}

// countSharedBytes returns the shared memory that each block of a team needs.
func (p *program) countSharedBytes(t team) int {
	if t.panelTiles == 0 {
		return sharedHeaderBytes + p.size
	}
	return sharedHeaderBytes + p.size + p.countScratchBytes(t.panelTiles)
}

// listTeams returns teams of increasing size, each faster than the one before.
func (p *program) listTeams(g geometry) (teams []team) {
	w, batchTiles := p.measureWorkload(), int(p.header.BatchTiles)
	maxPanelTiles := p.countMaxPanelTiles(g)
	for size := 1; size <= g.blockCount; size++ {
		barrier, blocks := float64(min(size-1, 1)*barrierCycles), float64(size)
		// A cooperative team's scratch is not in shared memory, so its operations are slower.
		best := team{size: size, cycles: w.stageCount*(2*stageCycles+barrier) + 2*float64(batchTiles)*w.rowTileCycles/blocks}
		if maxPanelTiles > 0 {
			roundCount := ceilDiv(batchTiles, size*maxPanelTiles)
			panelTiles := ceilDiv(batchTiles, size*roundCount)
			if cycles := float64(roundCount) * (w.stageCount*stageCycles + w.weightCycles + float64(panelTiles)*w.rowTileCycles); cycles < best.cycles {
				best.panelTiles, best.cycles = panelTiles, cycles
			}
		}
		best.cycles += 2*barrier + 2*stageCycles + w.updateCycles/blocks
		if len(teams) == 0 || best.cycles < 0.98*teams[len(teams)-1].cycles {
			teams = append(teams, best)
		}
	}
	return teams
}

// demand is a network's choice of teams, and how many steps it has left.
type demand struct {
	teams     []team
	stepCount int
}

// assignTeams gives each demand a team, out of at least as many blocks. It enlarges the team that
// would finish last until the blocks run out.
func assignTeams(demands []demand, blockCount int) []team {
	choices, finishes := make([]int, len(demands)), make([]float64, len(demands))
	for i, d := range demands {
		blockCount -= d.teams[0].size
		finishes[i] = d.teams[0].cycles * float64(d.stepCount)
	}
	for latest := slices.Max(finishes); latest > math.Inf(-1) && blockCount > 0; latest = slices.Max(finishes) {
		i := slices.Index(finishes, latest)
		teams := demands[i].teams[choices[i]:]
		if len(teams) == 1 || teams[1].size-teams[0].size > blockCount {
			finishes[i] = math.Inf(-1)
			continue
		}
		blockCount -= teams[1].size - teams[0].size
		choices[i], finishes[i] = choices[i]+1, teams[1].cycles*float64(demands[i].stepCount)
	}
	assigned := make([]team, len(demands))
	for i, d := range demands {
		assigned[i] = d.teams[choices[i]]
	}
	return assigned
}

// appendBlocks adds a record for each block of the team, based on one that has the network's fields.
func (t team) appendBlocks(blocks []blockRecord, block blockRecord, batchTiles int, g geometry) []blockRecord {
	const whole = 1 << 31
	warpCount := float64(g.threadsPerBlock / 32)
	block.Leader, block.TeamSize = uint32(len(blocks)*sizeOf[blockRecord]()), uint32(t.size)
	block.MinUpdateGroups = uint32(minUpdateGroupsPerWarp * warpCount * float64(t.size))
	for rank := range t.size {
		block.ShareBegin, block.ShareEnd = uint32(int64(rank)*whole/int64(t.size)), uint32(int64(rank+1)*whole/int64(t.size))
		if t.panelTiles == 0 {
			block.IsCooperative, block.PanelTiles, block.PanelStride = 1, uint32(batchTiles), uint32(batchTiles)
			block.PanelShareBegin, block.PanelShareEnd, block.MinPanelGroups = block.ShareBegin, block.ShareEnd, uint32(minPanelGroupsPerWarp*warpCount*float64(t.size))
		} else {
			block.FirstTile, block.PanelTiles, block.PanelStride = uint32(rank*t.panelTiles), uint32(t.panelTiles), uint32(t.size*t.panelTiles)
			block.PanelShareEnd, block.MinPanelGroups = whole, uint32(minPanelGroupsPerWarp*warpCount)
		}
		blocks = append(blocks, block)
	}
	return blocks
}
