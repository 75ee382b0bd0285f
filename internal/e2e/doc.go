// Package e2e tests the library from outside, and against other programs: the
// Go compiler, ONNX Runtime, PyTorch and the file system. It has no code of its own.
package e2e
