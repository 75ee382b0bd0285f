package backprop_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// A type that embeds a built-in one may compute something else.
type (
	embeddedTanh  struct{ Tanh }
	embeddedDense struct{ Dense }
)

var briefFit = FitOptions{
	Layers:   []Layer{Dense{Units: 2, Activation: Tanh{}}},
	Training: &Training{Epochs: 1},
	Networks: 1,
}

func briefRegressor(t *testing.T, table *Table, target string) *Regressor {
	t.Helper()
	reg, err := FitRegressor(t.Context(), table, []string{target}, briefFit)
	NoError(t, err)
	return reg
}

func TestExportRefusals(t *testing.T) {
	var written bytes.Buffer
	ownActivation := newNet(t, 2, Dense{Units: 2}, BatchNorm{Activation: embeddedTanh{}})
	huge := newNet(t, 1, Dense{Units: 1})
	NoError(t, huge.SetParams([]float64{1e300, 0}))
	tiny := newNet(t, 1, Rescale{Center: []float64{0}, Scale: []float64{1e-60}})
	codes, err := NewTable(
		FloatColumn("code", []float64{1e9, 1e9 + 1, 1e9, 1e9 + 1}),
		FloatColumn("y", []float64{1, 2, 1, 2}),
	)
	NoError(t, err)
	coded, err := FitRegressor(
		t.Context(),
		codes,
		[]string{"y"},
		FitOptions{
			Categories: []string{"code"},
			Layers:     []Layer{embeddedDense{Dense{Units: 1}}},
			Training:   &Training{Epochs: 1},
		},
	)
	NoError(t, err)
	plain, err := FitRegressor(
		t.Context(),
		codes,
		[]string{"y"},
		FitOptions{Categories: []string{"code"}, Layers: []Layer{Dense{Units: 1}}, Training: &Training{Epochs: 1}},
	)
	NoError(t, err)
	times := []float64{1.7e9, 1.7e9 + 60, 1.7e9 + 120, 1.7e9 + 180}
	clock, err := NewTable(FloatColumn("meter", times), FloatColumn("y", []float64{1, 2, 3, 4}))
	NoError(t, err)
	fromTime, toTime := briefRegressor(t, clock, "y"), briefRegressor(t, clock, "meter")
	WantErrors(t, map[string]error{
		"values of 1.70000009e+09 ±":              fromTime.WriteONNXFloat32(&written),
		"float32 has too few digits":              toTime.WriteONNXFloat32(&written),
		"layer 1 uses backprop_test.embeddedTanh": ownActivation.WriteONNX(&written),
		"backprop_test.embeddedTanh, which": Ensemble{
			Networks: []*Network{ownActivation},
		}.WriteGo(
			&written,
			"p",
			"F",
		),
		"uses backprop_test.embeddedDense": coded.WriteONNX(&written),
		"Network is nil":                   (*Network)(nil).WriteONNX(&written),
		"has no networks":                  Ensemble{}.WriteONNXFloat32(&written),
		"Regressor is nil":                 new(Regressor).WriteGo(&written, "p", "F"),
		"Classifier is nil":                (*Classifier)(nil).WriteONNX(&written),
		"writer is nil":                    huge.WriteONNX((*bytes.Buffer)(nil)),
		"1e+300, which is beyond float32":  huge.WriteONNXFloat32(&written),
		"1e-60, which is beyond float32":   tiny.WriteONNXFloat32(&written),
		"1e+09, which is beyond float32":   plain.WriteONNXFloat32(&written),
		"cannot name a package":            huge.WriteGo(&written, "my-model", "F"),
		"cannot name a function in C":      huge.WriteC(&written, "a(); int b"),
		`"double" cannot name`:             huge.WriteC(&written, "double"),
		"as C: it holds the number 1e+300": huge.WriteCFloat32(&written, "f"),
		"which need double":                newNet(t, 1, RadialBasis{Units: 1}).WriteCFloat32(&written, "f"),
		"cannot name the function":         huge.WriteGo(&written, "p", "init"),
	})
	if written.Len() > 0 {
		t.Errorf("%d bytes were written in spite of the errors", written.Len())
	}
	reader, closed := io.Pipe()
	NoError(t, reader.Close())
	if err := huge.WriteONNX(closed); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing to a closed pipe gave %v", err)
	}
}

func ExampleClassifier_WriteGo() {
	const text = "dose (mg),site,outcome\n1,north,ill\n2,south,ill\n8,north,well\n9,south,well\n"
	table, _ := ReadCSV(strings.NewReader(text))
	clf, _ := FitClassifier(context.Background(), table, "outcome", FitOptions{})
	var source strings.Builder
	if err := clf.WriteGo(&source, "model", "Predict"); err != nil {
		fmt.Println(err)
	}
	fmt.Println(strings.Join(strings.Split(source.String(), "\n\n")[3:5], "\n"))
	// Output:
	// // A PredictInput is one row. A missing number is NaN, and a missing text is empty.
	// type PredictInput struct {
	// 	DoseMg float64 `backprop:"dose (mg)"`
	// 	Site   string  `backprop:"site"`
	// }
	// // PredictClasses names the numbers that Predict returns.
	// var PredictClasses = [...]string{"ill", "well"}
}

func ExampleNetwork_WriteGo() {
	net, _ := New(2, Dense{Units: 3, Activation: Tanh{}}, Dense{Units: 1})
	var source strings.Builder
	if err := net.WriteGo(&source, "model", "Predict"); err != nil {
		fmt.Println(err)
	}
	fmt.Println(strings.Split(source.String(), "\n\n")[3])
	// Output:
	// // Predict returns the outputs for one row. It is safe for concurrent use.
	// func Predict(in [2]float64) [1]float64 {
	// 	type vector = predictVector
	// 	x := vector(in[:])
	// 	layer0 := make(vector, 3).dense(x, predictLayer0Weights, predictLayer0Biases).tanh()
	// 	layer1 := make(vector, 1).dense(layer0, predictLayer1Weights, predictLayer1Biases)
	// 	return [1]float64(layer1)
	// }
}

func ExampleNetwork_WriteC() {
	net, _ := New(2, Dense{Units: 3, Activation: Tanh{}})
	var source strings.Builder
	if err := net.WriteC(&source, "model"); err != nil {
		fmt.Println(err)
	}
	_, function, _ := strings.Cut(source.String(), "\nvoid ")
	signature, _, _ := strings.Cut(function, "\n")
	fmt.Println(signature)
	// Output: model(const double in[], double out[])
}

func ExampleNetwork_WriteONNX() {
	net, _ := New(2, Dense{Units: 3, Activation: SELU{}}, Dense{Units: 2, Activation: Softmax{}})
	var file bytes.Buffer
	if err := net.WriteONNX(&file); err != nil {
		fmt.Println(err)
	}
	fmt.Println(ReadONNX(&file))
	// Output: New(2, Dense{Units: 3, Activation: SELU{}}, Dense{Units: 2, Activation: Softmax{}}) <nil>
}

func ExampleReadONNXFile() {
	fmt.Println(ReadONNXFile("testdata/exchange/torch-default-32.onnx"))
	// Output: New(3, Dense{Units: 100, Activation: ReLU{}}, Dense{Units: 1}) <nil>
}

func BenchmarkExchange(b *testing.B) {
	net := newNet(
		b,
		784,
		Dense{Units: 1024, Activation: ReLU{}},
		Dense{Units: 256, Activation: ReLU{}},
		Dense{Units: 10},
	)
	var file bytes.Buffer
	NoError(b, net.WriteONNX(&file))
	for name, run := range map[string]func() error{
		"WriteONNX": func() error { return net.WriteONNX(io.Discard) },
		"WriteGo":   func() error { return net.WriteGo(io.Discard, "model", "Predict") },
		"WriteC":    func() error { return net.WriteC(io.Discard, "model") },
		"ReadONNX":  func() error { return ErrorOf(ReadONNX(bytes.NewReader(file.Bytes()))) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				NoError(b, run())
			}
		})
	}
}
