package serve

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

// getOpenAPI describes the predict endpoints in OpenAPI 3.1.
func (h *Handler) getOpenAPI(*http.Request) (any, error) {
	paths, models := object{}, h.listModels()
	for _, s := range models {
		paths[s.path()] = object{"post": s.describeOperation("predict_" + s.name)}
	}
	if len(models) == 1 {
		paths["/predict"] = object{"post": models[0].describeOperation("predict")}
	}
	components := object{"responses": object{"Error": object{
		"description": "The request was rejected.",
		"content":     object{"application/json": object{"schema": newObjectSchema(object{"error": object{"type": "string"}}, "error")}},
	}}}
	root := object{
		"openapi": "3.1.0", "info": object{"title": "Lamina", "version": cmp.Or(h.options.Version, "unknown")},
		"paths": paths, "components": components,
	}
	if h.options.Token != "" {
		components["securitySchemes"] = object{"token": object{"type": "http", "scheme": "bearer"}}
		root["security"] = []object{{"token": []string{}}}
	}
	return root, nil
}

func newObjectSchema(properties object, required ...string) object {
	return object{"type": "object", "properties": properties, "required": append([]string{}, required...)}
}

func newListSchema(items object) object { return object{"type": "array", "items": items} }

func newWarningSchema() object {
	kinds := []features.WarningKind{features.UnseenCategory, features.OutOfRange, features.UnexpectedMissing}
	return newObjectSchema(object{
		"row": object{"type": "integer", "minimum": 1}, "column": object{"type": "string"},
		"kind": object{"type": "string", "enum": kinds}, "value": object{"type": "string"},
	}, "row", "column", "kind")
}

func newExplanationSchema() object {
	text, number := object{"type": "string"}, object{"type": "number"}
	return newObjectSchema(object{
		"row": object{"type": "integer", "minimum": 1}, "target": text, "class": text, "baseline": number, "prediction": number,
		"parts": newListSchema(newObjectSchema(object{"column": text, "effect": number, "spread": number}, "column", "effect", "spread")),
	}, "row", "target", "baseline", "prediction", "parts")
}

func (s *servedModel) describeOperation(id string) object {
	inputs, outputs := object{}, object{}
	for _, c := range s.inputs {
		inputs[c.Name] = newInputSchema(c)
	}
	var required []string
	for _, o := range newLayout(s.model, 0.9).outputs {
		schema := object{"type": "number"}
		switch o.Kind {
		case postprocess.LabelColumn:
			schema = object{"type": "string", "enum": o.Head.Classes}
		case postprocess.ProbabilityColumn:
			schema["minimum"], schema["maximum"] = 0, 1
		}
		if outputs[o.Name] = schema; o.Kind != postprocess.LowColumn && o.Kind != postprocess.HighColumn {
			required = append(required, o.Name)
		}
	}
	csv := object{"schema": object{"type": "string"}}
	rows := object{"type": "array", "maxItems": s.maxRows, "items": newObjectSchema(inputs, slices.DeleteFunc(s.model.InputColumns(), s.model.Schema.IsOptional)...)}
	bodies := object{"application/json": object{"schema": newObjectSchema(object{"rows": rows}, "rows")}}
	if s.isImageModel {
		bodies["image/*"] = object{}
	} else {
		bodies["text/csv"] = csv
	}
	handle := newObjectSchema(object{
		"model_id": object{"type": "string"}, "predictions": object{"type": "array", "items": newObjectSchema(outputs, required...)},
		"warnings": newListSchema(newWarningSchema()), "explanations": newListSchema(newExplanationSchema()),
	}, "model_id", "predictions")

	options := []object{{
		"name": "allow_negative", "in": "query", "schema": object{"type": "boolean"},
		"description": "Allow negative predictions for a target that was never negative in training.",
	}, {
		"name": "keep", "in": "query", "schema": newListSchema(object{"type": "string"}), "explode": false,
		"description": "Columns of the request to copy in front of the predictions.",
	}, {
		"name": "explain", "in": "query", "schema": object{"type": "boolean"},
		"description": "Add each column's Shapley value for each row and target.",
	}, {
		"name": "warnings", "in": "query", "schema": object{"type": "boolean"},
		"description": "Report cells that differ from the training data. By default a JSON response does, and a CSV one does not.",
	}}
	if hasIntervals(s.model) {
		options = append(options, object{
			"name": "interval", "in": "query", "schema": object{"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
			"description": "Add T_low and T_high, a prediction interval with this coverage.",
		})
	}
	return object{
		"operationId": id, "summary": "Predict with model " + s.id, "parameters": options,
		"requestBody": object{"required": true, "content": bodies},
		"responses": object{
			"200": object{
				"description": "A prediction for each row, in order.",
				"headers":     object{"Lamina-Model-Id": object{"schema": object{"type": "string"}}},
				"content":     object{"application/json": object{"schema": handle}, "text/csv": csv},
			},
			"default": object{"$ref": "#/components/responses/Error"},
		},
	}
}

// newInputSchema gives ranges and levels as examples, since values beyond them are accepted.
func newInputSchema(c *features.Column) object {
	const shownLevels = 20
	switch c.Kind {
	case features.Image:
		return object{"type": "string", "contentEncoding": "base64", "description": "A PNG, JPEG, GIF, WebP or BMP file."}
	case features.Vector:
		return object{"type": []string{"array", "null"}, "items": object{"type": []string{"number", "null"}}, "minItems": c.Length, "maxItems": c.Length}
	case features.Date:
		return object{"type": []string{"string", "null"}, "description": "A date, with or without a time, best in ISO 8601.", "examples": []string{"2024-12-31"}}
	case features.Category:
		return object{
			"type": []string{"string", "null"}, "examples": append([]string{}, c.Levels[:min(len(c.Levels), shownLevels)]...),
			"description": fmt.Sprintf("A category. Training had %d; any other is read as unknown.", len(c.Levels)),
		}
	case features.Text:
		return object{"type": []string{"string", "null"}, "description": fmt.Sprintf("Text, of which the first %d bytes are read.", features.MaxTextBytes)}
	case features.Number, features.Ignore:
	}
	schema := object{"type": []string{"number", "null"}}
	if c.Min != c.Max {
		schema["description"], schema["examples"] = fmt.Sprintf("Training had values from %v to %v.", c.Min, c.Max), []float64{c.Min, c.Max}
	}
	return schema
}
