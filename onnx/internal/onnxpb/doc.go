// Package onnxpb holds the messages of an ONNX file.
//
// generate.sh makes them from onnx-ml.proto of ONNX 1.21.0, which is the work of the
// ONNX project's contributors under the Apache License 2.0 (see LICENSE here). Its
// protobuf package is renamed and its comments are left out.
package onnxpb
