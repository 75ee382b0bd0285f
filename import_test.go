package backprop_test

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
)

// checkForeignModels reads what testdata/exchange/foreign.py wrote in dir.
func checkForeignModels(t *testing.T, dir string) {
	var answers struct {
		X [][]float64
		Y map[string][][]float64
	}
	noError(t, json.Unmarshal(contentsOf(t, filepath.Join(dir, "answers.json")), &answers))
	x := mat.NewDense(len(answers.X), len(answers.X[0]), slices.Concat(answers.X...))
	if len(answers.Y) < 18 {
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
		got := numbersOf(netOutputs(t, net, x))
		wantNear(t, name, got, slices.Concat(want...), tolerance)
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
		if !ok || len(net.Params()) == 0 {
			continue
		}
		var double, single bytes.Buffer
		noError(t, net.WriteONNX(&double))
		noError(t, net.WriteONNXFloat32(&single))
		again, err := ReadONNX(&double)
		noError(t, err)
		wantNear(t, c.name, again.Params(), net.Params(), 0)
		wantNear(t, c.name, numbersOf(netOutputs(t, again, c.x)), numbersOf(c.want), 0)

		again, err = ReadONNX(&single)
		noError(t, err)
		var got exportedAnswers
		got.Numbers = slices.Collect(slices.Chunk(numbersOf(netOutputs(t, again, c.x)), net.Outputs()))
		c.check(t, got, 1e-4)
	}
}

func TestImportedNetworkTrainsOnAndKeepsItsScaler(t *testing.T) {
	x := normalMatrix(40, 3, 1)
	y := mat.DenseCopyOf(x.Slice(0, 40, 0, 1))
	for _, optimizer := range []Optimizer{Adam{Rate: 0.05}, LevenbergMarquardt{}} {
		net, err := ReadONNXFile("testdata/exchange/sklearn-regressor-64.onnx")
		noError(t, err)
		before, scaler := netLoss(t, net, x, y, MSE{}), slices.Clone(net.Layers()[0].(Rescale).Center)
		if result := trainNet(t, net, x, y, Training{Optimizer: optimizer, Epochs: 100}); result.Loss > before/2 {
			t.Errorf("%T took the loss from %v to %v", optimizer, before, result.Loss)
		}
		loaded, err := LoadNetwork(bytes.NewReader(savedBytes(t, net)))
		noError(t, err)
		wantNear(t, "the centers", loaded.Layers()[0].(Rescale).Center, scaler, 0)
		wantNear(t, "the loaded network", numbersOf(netOutputs(t, loaded, x)), numbersOf(netOutputs(t, net, x)), 0)
	}
}

func TestRescaleDerivatives(t *testing.T) {
	derivatives, err := newNet(t, 2, Rescale{Center: []float64{5, 7}, Scale: []float64{2, -4}}).Derivatives([]float64{1, 1})
	noError(t, err)
	wantNear(t, "the derivatives", numbersOf(derivatives), []float64{0.5, 0, 0, -0.25}, 0)
	wantErrors(t, map[string]error{
		"1 centers for 2 inputs": errorOf(New(2, Rescale{Center: []float64{0}, Scale: []float64{1}})),
		"the scale not 0":        errorOf(New(1, Rescale{Center: []float64{0}, Scale: []float64{0}})),
	})
}

func FuzzReadONNX(f *testing.F) {
	paths, _ := filepath.Glob("testdata/exchange/*.onnx")
	for _, path := range paths {
		f.Add(contentsOf(f, path))
	}
	var own bytes.Buffer
	noError(f, networkToSave(f, 2, everyBuiltInLayer()...).WriteONNX(&own))
	f.Add(own.Bytes())
	f.Fuzz(func(t *testing.T, file []byte) {
		net, err := ReadONNX(bytes.NewReader(file))
		if err != nil {
			wantErrors(t, map[string]error{"ONNX": err})
			return
		}
		_, _ = net.Predict(mat.NewDense(1, net.Inputs(), nil)) // it may overflow, but not panic
		var again bytes.Buffer
		noError(t, net.WriteONNX(&again))
		noError(t, errorOf(ReadONNX(&again)))
	})
}

func TestReadONNXRefusesBadFiles(t *testing.T) {
	read := func(file []byte) error { return errorOf(ReadONNX(bytes.NewReader(file))) }
	var ensemble bytes.Buffer
	noError(t, Ensemble{Networks: []*Network{tanhNet(t, 2, 3, 1), tanhNet(t, 2, 4, 1)}}.WriteONNX(&ensemble))
	plain := contentsOf(t, "testdata/exchange/torch-script-plain-32.onnx")
	external := contentsOf(t, "testdata/exchange/torch-default-32.onnx")
	// The weights must come from the model's own directory, even through a link.
	dir := t.TempDir()
	alone, linked := filepath.Join(dir, "alone.onnx"), filepath.Join(dir, "inner", "linked.onnx")
	noError(t, os.Mkdir(filepath.Dir(linked), 0o777))
	for path, file := range map[string][]byte{alone: external, linked: external, filepath.Join(dir, "torch-default-32.onnx.data"): {1, 2, 3}} {
		noError(t, os.WriteFile(path, file, 0o666))
	}
	_ = os.Symlink("../torch-default-32.onnx.data", filepath.Join(dir, "inner", "torch-default-32.onnx.data")) // if the system has links
	const data = "torch-default-32.onnx.data"
	climbing := filepath.Join(dir, "inner", "climbing.onnx")
	noError(t, os.WriteFile(filepath.Join(dir, data[3:]), contentsOf(t, "testdata/exchange/"+data), 0o666))
	noError(t, os.WriteFile(climbing, bytes.ReplaceAll(external, []byte(data), []byte("../"+data[3:])), 0o666))
	wantErrors(t, map[string]error{
		"beside it: open ../":       errorOf(ReadONNXFile(climbing)),
		"the reader is nil":         errorOf(ReadONNX(nil)),
		"absent.onnx":               errorOf(ReadONNXFile(filepath.Join(dir, "absent.onnx"))),
		"not ONNX":                  read(savedBytes(t, tanhNet(t, 2, 3, 1))),
		"cut short":                 read(plain[:len(plain)/2]),
		`"Sum"`:                     read(ensemble.Bytes()),
		`"Conv"`:                    read(bytes.ReplaceAll(plain, []byte("Gemm"), []byte("Conv"))),
		"use ReadONNXFile":          read(external),
		"lacks some of its weights": errorOf(ReadONNXFile(alone)),
		"must lie beside it":        errorOf(ReadONNXFile(linked)),
	})
}
