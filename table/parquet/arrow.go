package parquet

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// This file reads and writes the Arrow schema in a Parquet footer, which has what Parquet's own
// types lack: time zones, the units of durations, and extension types. It is an IPC message in
// base64; the numbers below are from Arrow's Message.fbs and Schema.fbs.

const arrowSchemaKey = "ARROW:schema"

// The members of the union Type.
const (
	arrowNull            = 1
	arrowInt             = 2
	arrowFloatingPoint   = 3
	arrowBinary          = 4
	arrowUtf8            = 5
	arrowBool            = 6
	arrowDecimal         = 7
	arrowDate            = 8
	arrowTime            = 9
	arrowTimestamp       = 10
	arrowFixedSizeBinary = 15
	arrowDuration        = 18
)

// The indices of fields within their tables.
const (
	messageVersion, messageHeaderType, messageHeader                               = 0, 1, 2
	schemaFields                                                                   = 1
	fieldName, fieldNullable, fieldTypeID, fieldType, fieldChildren, fieldMetadata = 0, 1, 2, 3, 5, 6
)

// arrowTicks gives the ticks per second of each value of the enum TimeUnit.
var arrowTicks = []int64{1, 1e3, 1e6, 1e9}

// An annotation is what Arrow or pandas metadata adds to the Parquet type of a column.
type annotation struct {
	zone            string // of a timestamp
	durationTicks   int64  // per second, if the column is a duration
	periodFrequency string // of a pandas period
}

// A flatTable is a FlatBuffers table. Its methods panic on corrupt data.
type flatTable struct{ flatbuffers.Table }

func getSlot(index int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*index) }

func (t *flatTable) getOffset(index int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(getSlot(index)))
}

func (t *flatTable) getString(index int) string {
	if offset := t.getOffset(index); offset != 0 {
		return string(t.ByteVector(t.Pos + offset))
	}
	return ""
}

func (t *flatTable) getTable(index int) *flatTable {
	return &flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(t.Pos + t.getOffset(index))}}
}

// getElement returns a table of a vector, or nil past its end.
func (t *flatTable) getElement(index, element int) *flatTable {
	if t == nil {
		return nil
	}
	offset := t.getOffset(index)
	if offset == 0 || element >= t.VectorLen(offset) {
		return nil
	}
	return &flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(t.Vector(offset) + flatbuffers.UOffsetT(4*element))}}
}

// parseArrowSchema returns the table Schema of a file, or nil if it has none.
func parseArrowSchema(file *parquet.File) (*flatTable, error) {
	text, ok := file.Lookup(arrowSchemaKey)
	if !ok {
		return nil, nil
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(data) == 0xffffffff { // the continuation marker, since Arrow 0.15
		data = data[4:]
	}
	data = data[4:] // the length
	message := flatTable{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
	return message.getTable(messageHeader), nil
}

// readArrowField sets the parts of an annotation that a table Field has.
func (a *annotation) readArrowField(field *flatTable) {
	switch field.GetByteSlot(getSlot(fieldTypeID), 0) {
	case arrowTimestamp:
		a.zone = field.getTable(fieldType).getString(1)
	case arrowDuration:
		a.durationTicks = arrowTicks[field.getTable(fieldType).GetInt16Slot(getSlot(0), 1)]
	}
	metadata := map[string]string{}
	for i := range 64 {
		if entry := field.getElement(fieldMetadata, i); entry != nil {
			metadata[entry.getString(0)] = entry.getString(1)
		}
	}
	if metadata["ARROW:extension:name"] == "pandas.period" {
		a.periodFrequency = parsePeriodMetadata(metadata["ARROW:extension:metadata"])
	}
}

// encodeArrowSchema returns the value of arrowSchemaKey for a file with flat columns.
func encodeArrowSchema(names []string, columns []storedType) string {
	b := flatbuffers.NewBuilder(1024)
	fields := make([]flatbuffers.UOffsetT, len(names))
	for j, c := range columns {
		var entries []flatbuffers.UOffsetT
		if c.periodFrequency != "" {
			entries = append(entries, buildKeyValue(b, "ARROW:extension:name", "pandas.period"), buildKeyValue(b, "ARROW:extension:metadata", formatPeriodMetadata(c.periodFrequency)))
		}
		name, children, metadata := b.CreateString(names[j]), b.CreateVectorOfTables(nil), b.CreateVectorOfTables(entries)
		typeID, typeTable := buildArrowType(b, c.parquetType, c.annotation)
		b.StartObject(fieldMetadata + 1)
		b.PrependUOffsetTSlot(fieldName, name, 0)
		b.PrependBoolSlot(fieldNullable, true, false)
		b.PrependByteSlot(fieldTypeID, typeID, 0)
		b.PrependUOffsetTSlot(fieldType, typeTable, 0)
		b.PrependUOffsetTSlot(fieldChildren, children, 0)
		b.PrependUOffsetTSlot(fieldMetadata, metadata, 0)
		fields[j] = b.EndObject()
	}
	vector := b.CreateVectorOfTables(fields)
	b.StartObject(schemaFields + 1)
	b.PrependUOffsetTSlot(schemaFields, vector, 0)
	schema := b.EndObject()
	const metadataV5, headerSchema = 4, 1
	b.StartObject(messageHeader + 1)
	b.PrependInt16Slot(messageVersion, metadataV5, 0)
	b.PrependByteSlot(messageHeaderType, headerSchema, 0)
	b.PrependUOffsetTSlot(messageHeader, schema, 0)
	b.Finish(b.EndObject())
	message := b.FinishedBytes()
	message = append(message, make([]byte, -len(message)&7)...)
	prefix := binary.LittleEndian.AppendUint32([]byte{0xff, 0xff, 0xff, 0xff}, uint32(len(message)))
	return base64.StdEncoding.EncodeToString(append(prefix, message...))
}

func buildKeyValue(b *flatbuffers.Builder, key, value string) flatbuffers.UOffsetT {
	keyOffset, valueOffset := b.CreateString(key), b.CreateString(value)
	b.StartObject(2)
	b.PrependUOffsetTSlot(0, keyOffset, 0)
	b.PrependUOffsetTSlot(1, valueOffset, 0)
	return b.EndObject()
}

// buildArrowType returns the Arrow type that corresponds to a Parquet type.
func buildArrowType(b *flatbuffers.Builder, t parquet.Type, a annotation) (typeID byte, table flatbuffers.UOffsetT) {
	build := func(typeID byte, fields ...any) (byte, flatbuffers.UOffsetT) {
		b.StartObject(len(fields))
		for i, field := range fields {
			switch v := field.(type) {
			case int16:
				b.PrependInt16Slot(i, v, -1)
			case int32:
				b.PrependInt32Slot(i, v, -1)
			case bool:
				b.PrependBoolSlot(i, v, false)
			case flatbuffers.UOffsetT:
				b.PrependUOffsetTSlot(i, v, 0)
			}
		}
		return typeID, b.EndObject()
	}
	getUnit := func(ticks int64) (unit int16) {
		for ; ticks > 1; ticks /= 1000 {
			unit++
		}
		return unit
	}
	if a.durationTicks != 0 {
		return build(arrowDuration, getUnit(a.durationTicks))
	}
	switch logical := getLogicalType(t).(type) {
	case *format.NullType:
		return build(arrowNull)
	case *format.StringType, *format.JsonType:
		return build(arrowUtf8)
	case *format.IntType:
		return build(arrowInt, int32(logical.BitWidth), logical.IsSigned)
	case *format.Float16Type:
		return build(arrowFloatingPoint, int16(0))
	case *format.DecimalType:
		return build(arrowDecimal, logical.Precision, logical.Scale, 128*(1+min(logical.Precision/39, 1)))
	case *format.DateType:
		return build(arrowDate, int16(0))
	case *format.TimeType:
		return build(arrowTime, getUnit(ticksPerSecond(logical.Unit)), int32(t.Length()))
	case *format.TimestampType:
		var zone flatbuffers.UOffsetT
		if logical.IsAdjustedToUTC {
			zone = b.CreateString(cmp.Or(a.zone, "UTC"))
		}
		return build(arrowTimestamp, getUnit(ticksPerSecond(logical.Unit)), zone)
	}
	switch t.Kind() {
	case parquet.Boolean:
		return build(arrowBool)
	case parquet.Int32, parquet.Int64:
		return build(arrowInt, int32(t.Length()), true)
	case parquet.Int96:
		return build(arrowTimestamp, getUnit(1e9))
	case parquet.Float, parquet.Double:
		return build(arrowFloatingPoint, int16(t.Length()/32))
	case parquet.FixedLenByteArray:
		return build(arrowFixedSizeBinary, int32(t.Length()))
	default:
		return build(arrowBinary)
	}
}
