package e2e

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// checkForeignModels reads what testdata/exchange/foreign.py wrote in dir.
func checkForeignModels(t *testing.T, dir string) {
	var answers struct {
		X [][]float64
		Y map[string][][]float64
	}
	NoError(t, json.Unmarshal(contentsOf(t, filepath.Join(dir, "answers.json")), &answers))
	x := mat.NewDense(len(answers.X), len(answers.X[0]), slices.Concat(answers.X...))
	if len(answers.Y) < 24 {
		t.Fatalf("only %d models", len(answers.Y))
	}
	worst := map[float64]float64{}
	for name, want := range answers.Y {
		net, err := ReadONNXFile(filepath.Join(dir, name+".onnx"))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		tolerance := 1e-12
		if strings.HasSuffix(name, "32") {
			tolerance = 1e-6
		}
		got := NumbersOf(Must(net.Predict(x)))
		WantNear(t, name, got, slices.Concat(want...), tolerance)
		worst[tolerance] = max(worst[tolerance], floats.Distance(got, slices.Concat(want...), math.Inf(1)))
	}
	t.Logf("%d models; the largest difference for each tolerance: %.2g", len(answers.Y), worst)
}

func TestReadONNXMatchesPyTorchAndScikitLearn(t *testing.T) {
	checkForeignModels(t, "testdata/exchange")
}

func TestExportsImportAgain(t *testing.T) {
	for _, c := range networkExports(t) {
		net, ok := c.model.(*Network)
		if !ok || len(net.Params()) == 0 || strings.HasPrefix(c.name, "radial") { // only perceptrons are read
			continue
		}
		var double, single bytes.Buffer
		NoError(t, net.WriteONNX(&double))
		NoError(t, net.WriteONNXFloat32(&single))
		again, err := ReadONNX(&double)
		NoError(t, err)
		WantNear(t, c.name, again.Params(), net.Params(), 0)
		WantNear(t, c.name, NumbersOf(Must(again.Predict(c.x))), NumbersOf(c.want), 0)

		again, err = ReadONNX(&single)
		NoError(t, err)
		var got exportedAnswers
		got.Numbers = slices.Collect(slices.Chunk(NumbersOf(Must(again.Predict(c.x))), net.Outputs()))
		c.check(t, got, 1e-4)
	}
}

func TestImportedNetworkTrainsOnAndKeepsItsScaler(t *testing.T) {
	x := NormalMatrix(40, 3, 1)
	y := mat.DenseCopyOf(x.Slice(0, 40, 0, 1))
	for _, optimizer := range []Optimizer{Adam{Rate: 0.05}, LevenbergMarquardt{}} {
		net, err := ReadONNXFile("testdata/exchange/sklearn-regressor-64.onnx")
		NoError(t, err)
		before, scaler := Must(net.Loss(x, y, MSE{})), slices.Clone(net.Layers()[0].(Rescale).Center)
		if result := Must(
			net.Train(t.Context(), x, y, Training{Optimizer: optimizer, Epochs: 100}),
		); result.Loss > before/2 {
			t.Errorf("%T took the loss from %v to %v", optimizer, before, result.Loss)
		}
		loaded, err := LoadNetwork(bytes.NewReader(SavedBytes(t, net)))
		NoError(t, err)
		WantNear(t, "the centers", loaded.Layers()[0].(Rescale).Center, scaler, 0)
		WantNear(t, "the loaded network", NumbersOf(Must(loaded.Predict(x))), NumbersOf(Must(net.Predict(x))), 0)
	}
}

func TestRescaleDerivatives(t *testing.T) {
	derivatives, err := newNet(
		t,
		2,
		Rescale{Center: []float64{5, 7}, Scale: []float64{2, -4}},
	).Derivatives(
		[]float64{1, 1},
	)
	NoError(t, err)
	WantNear(t, "the derivatives", NumbersOf(derivatives), []float64{0.5, 0, 0, -0.25}, 0)
	WantErrors(t, map[string]error{
		"1 centers for 2 inputs": ErrorOf(New(2, Rescale{Center: []float64{0}, Scale: []float64{1}})),
		"the scale not 0":        ErrorOf(New(1, Rescale{Center: []float64{0}, Scale: []float64{0}})),
	})
}

func FuzzReadONNX(f *testing.F) {
	paths, _ := filepath.Glob("testdata/exchange/*.onnx")
	for _, path := range paths {
		f.Add(contentsOf(f, path))
	}
	var own bytes.Buffer
	kept := Must(LoadNetwork(bytes.NewReader(contentsOf(f, "testdata/network-1.bp"))))
	NoError(f, kept.WriteONNX(&own))
	f.Add(own.Bytes())
	f.Fuzz(func(t *testing.T, file []byte) {
		net, err := ReadONNX(bytes.NewReader(file))
		if err != nil {
			WantErrors(t, map[string]error{"ONNX": err})
			return
		}
		_, _ = net.Predict(mat.NewDense(1, net.Inputs(), nil)) // it may overflow, but not panic
		var again bytes.Buffer
		NoError(t, net.WriteONNX(&again))
		NoError(t, ErrorOf(ReadONNX(&again)))
	})
}

func TestReadONNXRefusesBadFiles(t *testing.T) {
	read := func(file []byte) error { return ErrorOf(ReadONNX(bytes.NewReader(file))) }
	var ensemble bytes.Buffer
	NoError(t, Ensemble{Networks: []*Network{tanhNet(t, 3), tanhNet(t, 4)}}.WriteONNX(&ensemble))
	plain := contentsOf(t, "testdata/exchange/torch-script-plain-32.onnx")
	external := contentsOf(t, "testdata/exchange/torch-default-32.onnx")
	// The weights must come from the model's own directory, even through a link.
	dir := t.TempDir()
	alone, linked := filepath.Join(dir, "alone.onnx"), filepath.Join(dir, "inner", "linked.onnx")
	NoError(t, os.Mkdir(filepath.Dir(linked), 0o777))
	for path, file := range map[string][]byte{
		alone: external, linked: external, filepath.Join(dir, "torch-default-32.onnx.data"): {1, 2, 3},
	} {
		NoError(t, os.WriteFile(path, file, 0o666))
	}
	const data = "torch-default-32.onnx.data"
	_ = os.Symlink("../"+data, filepath.Join(dir, "inner", data)) // if the system has links
	climbing := filepath.Join(dir, "inner", "climbing.onnx")
	NoError(t, os.WriteFile(filepath.Join(dir, data[3:]), contentsOf(t, "testdata/exchange/"+data), 0o666))
	NoError(t, os.WriteFile(climbing, bytes.ReplaceAll(external, []byte(data), []byte("../"+data[3:])), 0o666))
	WantErrors(t, map[string]error{
		"beside it: open ../":       ErrorOf(ReadONNXFile(climbing)),
		"the reader is nil":         ErrorOf(ReadONNX(nil)),
		"absent.onnx":               ErrorOf(ReadONNXFile(filepath.Join(dir, "absent.onnx"))),
		"not ONNX":                  read(SavedBytes(t, tanhNet(t, 3))),
		"cut short":                 read(plain[:len(plain)/2]),
		`"Sum"`:                     read(ensemble.Bytes()),
		`"Conv"`:                    read(bytes.ReplaceAll(plain, []byte("Gemm"), []byte("Conv"))),
		"use ReadONNXFile":          read(external),
		"lacks some of its weights": ErrorOf(ReadONNXFile(alone)),
		"must lie beside it":        ErrorOf(ReadONNXFile(linked)),
	})
}
