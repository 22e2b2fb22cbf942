// Package onnx writes a model as an ONNX file, and reads dense networks from one.
//
// [Export] writes the complete model: encoders, every member and postprocessing. [Import] and
// [ImportFile] take the chains of dense layers that PyTorch, skl2onnx and Keras converters write.
// docs/export.md describes both.
package onnx
