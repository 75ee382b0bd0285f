// Package onnx writes formulas as ONNX models, and reads multilayer perceptrons from them.
package onnx

import (
	"errors"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers of the messages in the specification's onnx.proto.
const (
	modelIRVersion, modelProducer, modelGraph, modelOpset, modelMetadata = 1, 2, 7, 8, 14
	opsetDomain, opsetVersion                                            = 1, 2
	entryKey, entryValue                                                 = 1, 2

	graphNode, graphName, graphInitializer, graphInput, graphOutput  = 1, 2, 5, 11, 12
	nodeInput, nodeOutput, nodeOperator, nodeAttribute, nodeDomain   = 1, 2, 4, 5, 7
	attributeName, attributeFloat, attributeInt, attributeTensor     = 1, 2, 3, 5
	attributeFloats, attributeInts, attributeStrings, attributeKind  = 7, 8, 9, 20
	tensorDims, tensorType, tensorFloats, tensorStrings, tensorInts  = 1, 2, 4, 6, 7
	tensorName, tensorRaw, tensorDoubles, tensorExternal             = 8, 9, 10, 13
	infoName, infoType, typeTensor, typeElement, typeShape, shapeDim = 1, 2, 1, 1, 2, 1
	dimValue, dimName                                                = 1, 2
	tensorInt32s, tensorLocation, attributeString                    = 5, 14, 4
)

// Types of a tensor's elements, and kinds of attribute.
const (
	float32Type, int64Type, stringType, float64Type = 1, 7, 8, 11
	int32Type, boolType, float16Type, bfloat16Type  = 6, 9, 10, 16
	floatKind, intKind, intsKind, stringsKind       = 1, 2, 7, 8
)

// mlDomain holds the operators for classical machine learning.
const mlDomain = "ai.onnx.ml"

// A message is an encoded protocol buffer.
type message []byte

func (m message) withInt(number protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
}

func (m message) with(number protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), v)
}

func (m message) withText(number protowire.Number, texts ...string) message {
	for _, text := range texts {
		m = m.with(number, []byte(text))
	}
	return m
}

var errDamaged = errors.New("it is cut short, damaged or not ONNX; write it again")

// A decoder takes messages apart, and keeps the first error so that its callers need not ask each time.
type decoder struct{ err error }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// each yields the fields of m that have the number. A scalar comes as its
// bytes, which makes it a packed list of one.
func (d *decoder) each(m message, number protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for m := m; len(m) > 0 && d.err == nil; {
			found, kind, size := protowire.ConsumeField(m)
			if size < 0 {
				d.fail(errDamaged)
				return
			}
			_, _, tag := protowire.ConsumeTag(m)
			value := m[tag:size]
			m = m[size:]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if found == number && !yield(value) {
				return
			}
		}
	}
}

// field follows a path of field numbers. It returns nil if one is absent.
func (d *decoder) field(m message, path ...protowire.Number) message {
	for _, number := range path {
		var last message
		for value := range d.each(m, number) {
			last = value
		}
		m = last
	}
	return m
}

func (d *decoder) text(m message, number protowire.Number) string { return string(d.field(m, number)) }

func (d *decoder) integer(m message, path ...protowire.Number) int64 {
	v, _ := protowire.ConsumeVarint(d.field(m, path...))
	return int64(v)
}
