package onnx

import (
	"encoding/json"
	"errors"
	"io"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/deploy"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

const (
	producer = "lamina"

	// Those of ONNX 1.15, the first with Gelu and with a LabelEncoder for float64.
	irVersion, opset, mlOpset = 9, 20, 4

	limitsDescription = "Numbers are float64, with NaN for a missing one; text such as 1,200 or 12% is not parsed. " +
		"Dates are not parsed: give float64 seconds since 1970-01-01 UTC. " +
		"Categories are strings, with \"\" for a missing one; they are not normalized, so one that differs from the training file's in case, spacing or Unicode form counts as unseen. " +
		"Text is not tokenized: give the token ids and counts that lamina tokenize writes. " +
		"Vectors are float32 as [N, length], with all NaN for a missing one. " +
		"Images are not decoded or resized: give uint8 pixels as [N, height, width, channels]. " +
		"Prediction intervals are left out."
)

// Export writes a model as an ONNX file of standard operators. The graph has an input
// for each column and the outputs that Model.Columns names, each with a value per row.
func Export(w io.Writer, model *lamina.Model) error {
	g, lowered := newGraph(), deploy.New(&model.Description)
	g.Name = new(producer)
	// Outputs are named first, so that a collision renames the input.
	outputs := mapSlice(model.Columns(lamina.PredictOptions{}), g.names.Reserve)
	in := g.addInputs(model.Schema, lowered.Keys, ListTokenInputs(model))
	g.addDerived(in, &lowered.Derived)
	var results []string
	for i, numbers := range g.encodeNumbers(in.numbers, lowered.Members) {
		results = append(results, g.addMember(&lowered.Members[i], numbers, in))
	}
	g.addOutputs(model.Heads, lowered, in, results, outputs)

	columns, err := json.Marshal(in.columns)
	if err != nil {
		return err
	}
	file := &pb.ModelProto{
		IrVersion: new(int64(irVersion)), ProducerName: new(producer), DocString: new(limitsDescription), Graph: &g.GraphProto,
		OpsetImport: []*pb.OperatorSetIdProto{{Domain: new(""), Version: new(int64(opset))}},
		MetadataProps: []*pb.StringStringEntryProto{
			{Key: new("lamina.id"), Value: new(model.ID())},
			{Key: new("lamina.columns"), Value: new(string(columns))},
			{Key: new("lamina.limits"), Value: new(limitsDescription)},
		},
	}
	if in.tokens != nil {
		tokens, err := json.Marshal(in.tokens)
		if err != nil {
			return err
		}
		file.MetadataProps = append(file.MetadataProps, &pb.StringStringEntryProto{Key: new("lamina.tokens"), Value: new(string(tokens))})
	}
	if len(lowered.Keys) > 0 || in.tokens != nil {
		file.OpsetImport = append(file.OpsetImport, &pb.OperatorSetIdProto{Domain: new(mlDomain), Version: new(int64(mlOpset))})
	}
	if proto.Size(file) > math.MaxInt32 {
		return errors.New("the model is larger than the 2 GB that an ONNX file holds")
	}
	data, err := proto.Marshal(file)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
