package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// record is a struct that the host writes and the training kernel reads. Its Go
// declaration is generated, so the two cannot disagree. An offset of 0 means absent.
type record struct {
	name, doc string
	// fields are "Name type // comment". A uint64 must be at a multiple of 8 bytes.
	fields []string
}

var (
	blockRecord = record{"blockRecord", "assigns a thread block to the team of one member, for one launch", []string{
		"Arena uint64 // the member's memory, which starts with its program",
		"ProgramBytes uint32",
		"Leader uint32 // offset of the team's first blockRecord",
		"Step uint32 // the first to run; the leader writes back the first that was not",
		"EndStep uint32",
		"TeamSize uint32",
		"CycleLimit uint32 // the leader ends the launch after the step that exceeds it",
		"ShareBegin uint32 // the block's fraction of the update tasks, in units of 2⁻³¹",
		"ShareEnd uint32",
		"MinUpdateGroups uint32 // an operation with this many 2 × 2 groups of tiles has them as its tasks",
		"IsCooperative uint32 // the team shares one panel, with its scratch in the arena",
		"PanelShareBegin uint32 // likewise for the panel tasks",
		"PanelShareEnd uint32",
		"MinPanelGroups uint32",
		"Arrivals uint32 // the leader's is the counter of the team's barrier",
		"FirstTile uint32 // of the rows of the block's first panel",
		"PanelTiles uint32",
		"PanelStride uint32 // in tiles, to the block's next panel",
	}}
	programRecord = record{"programRecord", "starts a member's program. Its offsets are in the arena", []string{
		"PanelOps uint32 // the panelOps end where the updateOps start, and those where the headRecords do",
		"UpdateOps uint32",
		"Heads uint32",
		"HeadCount uint32",
		"Rows uint32 // the encoded rows",
		"RowBytes uint32",
		"RowIndexes uint32 // the batches of all steps",
		"BatchTiles uint32",
		"VectorBytes uint32 // of the parameters that are not matrices, which start each plane",
		"TileScratchBytes uint32 // for each tile of rows",
		"State uint32 // four planes: weights, first moments, second moments, average",
		"PlaneBytes uint32",
		"Steps uint32",
		"Losses uint32 // one per step",
		"PartialLosses uint32 // one per head and group of four rows",
		"SquaredNorms uint32 // one per tile of the gradient",
		"Scratch uint32 // of a cooperative team",
		"PartialGradients uint32 // VectorBytes for each tile of rows",
	}}
	stepRecord = record{"stepRecord", "describes one step. A settingsRecord for each parameter group follows", []string{
		"RowCount uint32",
		"FirstRow uint32 // position in the row indexes",
		"DropoutRate float32",
		"InverseRowCount float32",
		"DropoutSeed uint64",
		"MaxGradientNorm float32",
		"Optimizer uint32",
	}}
	settingsRecord = record{"settingsRecord", "mirrors kernel.Settings", []string{
		"L1 float32", "L2 float32", "Beta1 float32", "Gain1 float32", "Beta2 float32", "Gain2 float32",
		"Epsilon float32", "DecayFactor float32", "Rate float32", "AverageRate float32",
	}}
	panelOpRecord = record{"panelOp", "is one operation on a panel of rows. Unless noted, its offsets are in the scratch of a tile of rows", []string{
		"Kind uint32",
		"EndsStage uint32 // a barrier follows",
		"ColumnCount uint32",
		"Depth uint32 // tiles of a product's sum; levels of a table; groups of four outputs per embedded number",
		"Source uint32 // for the kinds that read encoded rows, an offset in the row",
		"SourceLow uint32",
		"Weights uint32 // in the arena; for an embedding, among the vectors",
		"WeightsLow uint32",
		"Gain uint32 // among the vectors",
		"Shift uint32 // among the vectors",
		"Activation uint32 // its code plus 1",
		"DropoutKey uint32",
		"Derivative uint32 // written if there is an Activation, and otherwise multiplied in",
		"DerivativeLow uint32",
		"ShiftGradient uint32 // among the vectors",
		"GainGradient uint32 // among the vectors",
		"Operand uint32",
		"OperandLow uint32",
		"Transposed uint32 // in the arena",
		"TransposedLow uint32",
		"Matrix uint32 // float32 output",
		"MatrixStride uint32 // of Matrix, Normalized and a float32 Source",
		"Normalized uint32",
		"Saved uint32 // for the backward pass: inverse deviations; embedded numbers; category ids, in the arena",
		"TransposedIsLeft uint32 // it is the left operand of a product",
		"PeriodicCount uint32",
		"BasisCount uint32",
		"Lines uint32 // among the vectors: the slope and intercept of each basis function",
	}}
	headRecord = record{"headRecord", "describes one head", []string{
		"FirstColumn uint32",
		"Width uint32",
		"Activation uint32",
		"Loss uint32",
		"Target uint32 // offset in an encoded row",
		"Weight uint32 // likewise",
		"IsSoft uint32 // the target is Width probabilities",
		"IsSummed uint32 // the loss is not divided by the row count",
		"Param float32",
		"OnValue float32 // of a one-hot target",
		"OffValue float32",
		"IsSoftmax uint32",
	}}
	updateOpRecord = record{"updateOp", "computes the gradient of one tensor and updates it. Its offsets are in the arena", []string{
		"Kind uint32",
		"RowTiles uint32",
		"ColumnTiles uint32",
		"FirstTile uint32 // in a plane",
		"Left uint32 // transposed deltas, or category ids",
		"LeftLow uint32",
		"Right uint32 // transposed inputs, or the transposed gradient of category vectors",
		"RightLow uint32",
		"Operand uint32 // the weights in bfloat16",
		"OperandLow uint32",
		"Transposed uint32",
		"TransposedLow uint32",
		"TransposedTiles uint32 // how many columns of tiles the backward pass reads",
		"Group uint32",
	}}
	records = []record{blockRecord, programRecord, stepRecord, settingsRecord, panelOpRecord, headRecord, updateOpRecord}
)

// offsets returns the offset of each field, and their total size.
func (r record) offsets() (byName map[string]int, size int) {
	byName = map[string]int{}
	for _, field := range r.fields {
		parts := strings.Fields(field)
		byName[parts[0]] = size
		size += map[string]int{"uint32": 4, "float32": 4, "uint64": 8}[parts[1]]
	}
	return byName, size
}

func (r record) offset(field string) int {
	byName, _ := r.offsets()
	offset, ok := byName[field]
	if !ok {
		panic(r.name + " has no field " + field)
	}
	return offset
}

// size is padded for 16-byte loads.
func (r record) size() int {
	_, size := r.offsets()
	return (size + 15) &^ 15
}

func (r record) declaration() string {
	_, size := r.offsets()
	padding := textIf(size < r.size(), fmt.Sprintf("_ [%d]byte\n", r.size()-size))
	return fmt.Sprintf("\n// %s %s.\ntype %[1]s struct {\n%[3]s\n%[4]s}\n", r.name, r.doc, strings.Join(r.fields, "\n"), padding)
}

// fields is a record in registers.
type fields struct {
	record
	words  vec
	isUsed []bool // by group of four words
}

// read loads, at this point of the kernel, the parts of a record that later code uses.
func (r record) read(from pointer) fields {
	f := from.base.f
	loaded := fields{r, f.declare(r.size() / 4), make([]bool, r.size()/16)}
	for i := range loaded.isUsed {
		f.emitDeferred(func() string {
			return textIf(loaded.isUsed[i], formatPTX("ld"+from.space+".v4.b32", loaded.words[4*i:4*i+4], from.plus(16*i)))
		})
	}
	return loaded
}

func (l fields) slice(name string, count int) vec {
	l.isUsed[l.offset(name)/16] = true
	return l.words[l.offset(name)/4:][:count]
}

func (l fields) float(name string) vec { return l.slice(name, 1) }
func (l fields) word(name string) word { return word{l.float(name)[0]} }
func (l fields) uint64(name string) *value {
	return l.words[0].f.compute(integer, "mov.b64", l.slice(name, 2))
}

// declareRecords returns the Go source through which the host talks to the training kernel.
func declareRecords() string {
	var s strings.Builder
	s.WriteString("// Code generated by gen. DO NOT EDIT.\n\npackage cuda\n\nimport \"github.com/lamina/lamina/internal/kernel\"\n")
	fmt.Fprintf(&s, "\nconst (\nmaxThreadsPerBlock = %d\nparameterGroupCount = %d\n", maxThreadsPerBlock, parameterGroupCount)
	fmt.Fprintf(&s, "maxTaskCount = %d // of one operation\n", maxDividend)
	fmt.Fprintf(&s, "sharedHeaderBytes = %d // before the program\n", sharedProgram)
	fmt.Fprintf(&s, "scratchHeaderBytes = %d // before the vectors\n", scratchVectors)
	fmt.Fprintf(&s, "tileHeaderBytes = %d // row indexes and dropout seeds\n)\n", tileHeaderBytes)
	for _, kinds := range [][]opKind{panelOpKinds, updateOpKinds} {
		s.WriteString("\nconst (\n")
		for i, kind := range kinds {
			fmt.Fprintf(&s, "%s = %d // %s\n", kind.name, i, kind.doc)
		}
		s.WriteString(")\n")
	}
	s.WriteString(declareCodes("activationCodes", "ActivationKind", activations))
	s.WriteString(declareCodes("lossCodes", "LossKind", losses))
	s.WriteString(declareCodes("optimizerCodes", "Optimizer", optimizers))
	for _, r := range records {
		s.WriteString(r.declaration())
	}
	return s.String()
}

func declareCodes[Formula any](name, keyType string, formulas map[string]Formula) string {
	text := fmt.Sprintf("\nvar %s = map[kernel.%s]uint32{\n", name, keyType)
	for code, key := range slices.Sorted(maps.Keys(formulas)) {
		text += fmt.Sprintf("kernel.%s: %d,\n", key, code)
	}
	return text + "}\n"
}
