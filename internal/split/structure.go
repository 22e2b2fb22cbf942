package split

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// Structure is what a table's rows have in common, as far as it matters to validation.
type Structure struct {
	// Key keeps rows in one fold. Rows that are copies of each other share a key, and
	// repeated measurements do not: a lookup can be validated only on values that were trained on.
	Key KeyFunc
	// Entity is nil unless the rows describe repeated entities.
	Entity *Entity
	// TimeAxis, if set, is the input that orders the rows in time. It has no Values.
	TimeAxis *SampleColumn
}

// Entity is a customer, product or the like that several rows describe.
type Entity struct {
	// Columns identify the entity: an id, or a block of attributes.
	Columns []string
	Key     KeyFunc
	// Count is the number of entities in the sample.
	Count int
	// ID is the input that names the entity, if any. Its Values are those of the sample.
	ID *SampleColumn
	// IsGrouped is set if Structure.Key already keeps each entity in one fold.
	IsGrouped bool
}

const (
	maxStructureRows  = 50_000
	maxStructureCells = 2_000_000
	// An entity has at least minEntityCount groups, which hold minRepeatedFraction of the rows.
	minEntityCount      = 10
	minRepeatedFraction = 0.3
	// Above this agreement, a group's rows repeat one label and count as one sample.
	copyLabelAgreement = 0.95
	// Two groupings whose counts are within this ratio are taken as the same.
	sameGroupingRatio = 0.95
)

// analysis is a sample with each column's grouping.
type analysis struct {
	*Sample
	isClass   bool
	groupings []grouping
	entropies []float64
}

// Analyze finds the structure in the first rows of data. They are consecutive, since a sparse
// sample would hold few rows of any one entity. unusedID may be nil.
func Analyze(data *features.Data, unusedID *UnusedID) (Structure, error) {
	columnCount := len(listColumns(data.Schema, false))
	limit := min(maxStructureRows, maxStructureCells/max(columnCount, 1))
	if _, _, pixelCount := data.Schema.SlotCounts(); pixelCount > 0 || columnCount == 0 || data.RowCount < MinRowCount {
		return Structure{Key: KeyByInputs}, nil
	}
	sample, err := ReadSample(data, false, func(row int) bool { return row < limit })
	if err != nil {
		return Structure{}, err
	}
	a := &analysis{Sample: sample, isClass: data.Schema.Targets()[0].Kind == features.Category}
	all := make([]int, len(sample.Columns))
	for i := range all {
		all[i] = i
		a.groupings = append(a.groupings, a.groupBy([]int{i}))
		a.entropies = append(a.entropies, a.groupings[i].collisionEntropy())
	}
	duplicates := a.groupBy(all)
	s := Structure{Key: a.chooseDuplicateKey(all, duplicates), TimeAxis: a.findTimeAxis()}
	if slices.ContainsFunc(data.Schema.Inputs(), func(c *features.Column) bool { return c.Kind == features.Text }) {
		s.Key = KeyByInputs // The sample has no texts, and they are not equal by chance.
	}
	id := a.findIDColumn()
	if unusedID != nil {
		if entity, entropy := unusedID.newEntity(data, a); id < 0 || entropy > a.entropies[id] {
			s.Entity = entity
		}
	}
	if s.Entity == nil && id >= 0 {
		s.Entity = a.newIDEntity(id)
	} else if s.Entity == nil {
		s.Entity = a.findAttributeEntity(duplicates, s.TimeAxis)
	}
	if s.Entity == nil && len(sample.Rows) == data.RowCount {
		s.Entity = a.findNearCopies(duplicates)
	}
	if s.Entity != nil && s.Entity.IsGrouped {
		s.Key = s.Entity.Key
	}
	return s, nil
}

func (a *analysis) groupBy(columns []int) grouping {
	return groupByKey(len(a.Rows), func(row int) (key uint64) {
		for _, c := range columns {
			key = mixValue(key, a.Columns[c].Values[row])
		}
		return key
	})
}

func (a *analysis) newKey(columns []int) KeyFunc {
	var selected []SampleColumn
	for _, c := range columns {
		selected = append(selected, SampleColumn{Column: a.Columns[c].Column, Slot: a.Columns[c].Slot})
	}
	return func(b *features.Block, row, _ int) (key uint64) {
		for i := range selected {
			key = mixValue(key, selected[i].Value(b, row))
		}
		return key
	}
}

func (a *analysis) sumEntropies(columns []int) (sum float64) {
	for _, c := range columns {
		sum += a.entropies[c]
	}
	return sum
}

var idNamePattern = regexp.MustCompile(`(^|[^a-zA-Z])(?i:id|uuid|guid|code|key|sku|no|nr|number)$|[a-z](Id|ID)$|^(?i:(id|no)[^a-z].*|(customer|client|user|patient|subject|participant|person|member|account|device|store|shop|product|item|player|school|site|station)(id)?)$`)

// isCode reports whether a column's values are labels: a category, or integers that are named
// as an id or that fill their range.
func (a *analysis) isCode(c int) bool {
	column := &a.Columns[c]
	isDense := float64(a.groupings[c].count()) >= 0.5*(column.Max-column.Min+1)
	return column.Kind == features.Category || (column.Kind == features.Number && column.Integer && (isDense || idNamePattern.MatchString(column.Name)))
}

// findLookupKey returns the one or two codes among columns that alone give the grouping g, or nil.
func (a *analysis) findLookupKey(columns []int, g grouping) []int {
	codes := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return !a.isCode(c) })
	slices.SortStableFunc(codes, func(c, d int) int { return cmp.Compare(a.entropies[d], a.entropies[c]) })
	for count := 1; count <= min(2, len(codes)); count++ {
		key := codes[:count]
		// Two codes that repeat far more than chance are a fingerprint, not a table of pairs.
		if k := a.groupBy(key); float64(k.count()) >= sameGroupingRatio*float64(g.count()) && a.sumEntropies(key)-k.collisionEntropy() < maxChanceExcess {
			return key
		}
	}
	return nil
}

// maxChanceExcess is the log of how much more often than independent columns would, rows may be equal by chance.
const maxChanceExcess = 1.1

// hasContinuousColumn reports whether one of columns is a measurement with a value of its own for most groups of g.
func (a *analysis) hasContinuousColumn(columns []int, g grouping) bool {
	return slices.ContainsFunc(columns, func(c int) bool {
		return a.Columns[c].Kind == features.Number && !a.isCode(c) && 2*a.groupings[c].count() >= g.count()
	})
}

// chooseDuplicateKey tells repeated measurements from accidental copies, given the grouping by all inputs.
func (a *analysis) chooseDuplicateKey(all []int, duplicates grouping) KeyFunc {
	if duplicates.repeatedFraction() < 0.05 { // Too few to tell, or to matter.
		return KeyByInputs
	}
	isChance := a.sumEntropies(all)-duplicates.collisionEntropy() < maxChanceExcess
	// A file that was appended to itself has an id too, but few rows for each.
	isLookup := a.findLookupKey(all, duplicates) != nil && len(a.Rows) >= 4*duplicates.count()
	agreement := duplicates.labelAgreement(a.Labels, a.isClass)
	switch {
	case !isChance && !isLookup && (agreement >= copyLabelAgreement || a.hasContinuousColumn(all, duplicates)):
		return KeyByInputs
	case !a.isClass && 2*groupByKey(len(a.Rows), func(row int) uint64 { return mixValue(0, a.Labels[row]) }).count() > duplicates.count() && agreement < 1:
		return keyByInputsAndLabel // Noisy numbers are equal only in copies.
	}
	return keyByRow
}

// findAttributeEntity returns the entity that a block of attributes describes, or nil.
func (a *analysis) findAttributeEntity(duplicates grouping, timeAxis *SampleColumn) *Entity {
	block := a.findAttributeBlock()
	if block == nil {
		return nil
	}
	g := a.groupBy(block)
	if g.count() < 2*minEntityCount || g.repeatedFraction() < minRepeatedFraction || float64(g.count()) > 0.8*float64(duplicates.count()) {
		return nil
	}
	if key := a.findLookupKey(block, g); len(key) == 1 {
		return a.newIDEntity(key[0])
	} else if key != nil {
		return nil
	}
	entity := &Entity{Key: a.newKey(block), Count: g.count(), IsGrouped: g.labelAgreement(a.Labels, a.isClass) >= copyLabelAgreement}
	for _, c := range block {
		entity.Columns = append(entity.Columns, a.Columns[c].Name)
	}
	if entity.IsGrouped {
		return entity
	}
	if timeAxis != nil && slices.Contains(entity.Columns, timeAxis.Name) {
		return nil // The rows of one date, which the time axis covers.
	}
	for i := range block {
		// A total and its parts also agree together, but the parts alone agree only by chance.
		if others := slices.Delete(slices.Clone(block), i, i+1); a.sumEntropies(others)-a.groupBy(others).collisionEntropy() < maxChanceExcess {
			return nil
		}
	}
	return entity
}

func (a *analysis) newIDEntity(c int) *Entity {
	return &Entity{Columns: []string{a.Columns[c].Name}, Key: a.newKey([]int{c}), Count: a.groupings[c].count(), ID: &a.Columns[c]}
}

// findIDColumn returns the repeated id with the most values, or -1. It is a code that is named
// as an id, or a category with so many levels that new ones are to be expected, and whose rows
// have similar labels.
func (a *analysis) findIDColumn() int {
	const minLabelAgreement = 0.05
	best := -1
	for c, g := range a.groupings {
		isNamed := a.isCode(c) && idNamePattern.MatchString(a.Columns[c].Name)
		isLarge := a.Columns[c].Kind == features.Category && g.count() >= max(3*minEntityCount, len(a.Rows)/200) &&
			g.labelAgreement(a.Labels, a.isClass) >= minLabelAgreement
		if (isNamed || isLarge) && g.isRepeatedID(a.entropies[c]) && (best < 0 || a.entropies[c] > a.entropies[best]) {
			best = c
		}
	}
	return best
}

// findAttributeBlock returns columns on which many pairs of rows agree all at once, far beyond
// chance, or nil. It draws pairs that agree on one column, keeps those whose whole agreement is
// improbable, and takes the columns that nearly all of those share.
func (a *analysis) findAttributeBlock() (best []int) {
	const startCount, maxPairCount, minPairCount = 8, 4000, 20
	var starts []int
	for c, g := range a.groupings {
		if g.repeatedFraction() >= minRepeatedFraction {
			starts = append(starts, c)
		}
	}
	slices.SortStableFunc(starts, func(c, d int) int { return cmp.Compare(a.entropies[d], a.entropies[c]) })
	minEntropy := math.Log(float64(len(a.Rows))) + 1.5
	bestPairCount := 0
	for _, start := range starts[:min(len(starts), startCount)] {
		members, agreeCounts, pairCount := a.groupings[start].listMembers(), make([]int, len(a.Columns)), 0
		var agreeing []int
		for i := range min(maxPairCount, 4*len(a.Rows)) {
			random := mathx.SplitMix64(uint64(i))
			row := int32(random % uint64(len(a.Rows)))
			group := members[a.groupings[start].ids[row]]
			other := group[(random>>32)%uint64(len(group))]
			agreeing = agreeing[:0]
			for c, g := range a.groupings {
				if g.ids[row] == g.ids[other] {
					agreeing = append(agreeing, c)
				}
			}
			if len(agreeing) < len(a.Columns) && a.sumEntropies(agreeing) >= minEntropy {
				pairCount++
				for _, c := range agreeing {
					agreeCounts[c]++
				}
			}
		}
		var block []int
		for c, count := range agreeCounts {
			if 10*count >= 9*pairCount && a.entropies[c] > 0.2 {
				block = append(block, c)
			}
		}
		if pairCount >= minPairCount && len(block) > 1 && a.sumEntropies(block) >= minEntropy && !a.areMonotonic(block) && pairCount > bestPairCount {
			best, bestPairCount = block, pairCount
		}
	}
	return best
}

// areMonotonic reports whether the columns are one quantity in several forms, such as a price and its tax.
func (a *analysis) areMonotonic(columns []int) bool {
	first := a.Columns[columns[0]].Values
	return !slices.ContainsFunc(columns, func(c int) bool {
		var signCounts [3]int
		for row := 1; row < len(first); row++ {
			values := a.Columns[c].Values
			signCounts[1+cmp.Compare(first[row], first[row-1])*cmp.Compare(values[row], values[row-1])]++
		}
		return a.Columns[c].Kind == features.Category || min(signCounts[0], signCounts[2]) > 0
	})
}

var (
	birthNamePattern = regexp.MustCompile(`(?i)birth|born|(^|[^a-z])dob($|[^a-z])`)
	timeNamePattern  = regexp.MustCompile(`^(?i:year|yr|date|time|timestamp|epoch|t|day|week|period)$`)
)

// findTimeAxis returns the date that reaches latest or, with none, a number that is named as a
// time and is either a year or ascending in the file.
func (a *analysis) findTimeAxis() (axis *SampleColumn) {
	const minTimeCount = 8
	for c, column := range a.Columns {
		isTime := !birthNamePattern.MatchString(column.Name)
		if column.Kind == features.Number {
			isYear := column.Integer && column.Min >= 1800 && column.Max <= 2200
			isTime = timeNamePattern.MatchString(column.Name) && (isYear || (slices.IsSorted(column.Values) && column.Max-column.Min > 60))
		}
		isBetter := axis == nil || (column.Kind == features.Date && (axis.Kind != features.Date || column.Max > axis.Max))
		if candidate := AsTimeAxis(column.Column); candidate != nil && isTime && isBetter && max(a.groupings[c].count(), column.DistinctCount) >= minTimeCount {
			axis = candidate
		}
	}
	return axis
}

// AsTimeAxis returns the slot that orders rows by column, or nil if column is not such an input.
func AsTimeAxis(column *features.Column) *SampleColumn {
	if column.IsInput() && (column.Kind == features.Number || (column.Kind == features.Date && column.Parts[0] == features.Trend)) {
		return &SampleColumn{Column: column, Slot: column.Slot}
	}
	return nil
}
