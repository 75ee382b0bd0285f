package backprop_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// noisyWave returns rows of two inputs and a noisy function of them.
func noisyWave(rows int, seed uint64) (x, y *mat.Dense) {
	r := rand.New(rand.NewPCG(seed, 0))
	x, y = mat.NewDense(rows, 2, nil), mat.NewDense(rows, 1, nil)
	for i := range rows {
		a, b := 2*r.Float64()-1, 2*r.Float64()-1
		x.SetRow(i, []float64{a, b})
		y.Set(i, 0, math.Sin(3*a)*b+0.2*r.NormFloat64())
	}
	return x, y
}

type resumeCase struct {
	layers   []backprop.Layer
	training backprop.Training
}

func resumeCases() map[string]resumeCase {
	smooth := []backprop.Layer{backprop.Dense{Units: 12, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1}}
	noisy := []backprop.Layer{
		backprop.Dense{Units: 12}, backprop.BatchNorm{Activation: backprop.ReLU{}}, backprop.Dropout{Rate: 0.2}, backprop.Dense{Units: 1},
	}
	x, y := noisyWave(20, 2)
	watched := backprop.Validation{X: x, Y: y, Patience: 1000}
	fading := func(epochs float64) float64 { return 1 / (1 + epochs/30) }
	return map[string]resumeCase{
		"default": {smooth, backprop.Training{}},
		"dropout": {noisy, backprop.Training{Seed: 3, BatchSize: 16, Schedule: fading,
			Optimizer: backprop.Adam{Rate: 0.02}}},
		"validation": {noisy, backprop.Training{Seed: 3, BatchSize: 16, Schedule: fading,
			Optimizer: backprop.Adam{Rate: 0.02}, Validation: watched}},
		"momentum": {smooth, backprop.Training{BatchSize: 7,
			Optimizer: backprop.Momentum{Factor: 0.9, Dampening: 0.5}}},
		"lm":            {smooth, backprop.Training{Optimizer: backprop.LevenbergMarquardt{}}},
		"lm-validation": {smooth, backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Validation: watched}},
		"lm-bayesian":   {smooth, backprop.Training{Optimizer: backprop.LevenbergMarquardt{Bayesian: true}}},
		"rprop":         {smooth, backprop.Training{Optimizer: backprop.Rprop{}}},
		"lbfgs":         {smooth, backprop.Training{Optimizer: backprop.LBFGS{Memory: 3}}},
		"genetic": {smooth, backprop.Training{Seed: 3,
			Optimizer: backprop.Genetic{Population: 6, Spread: 0.1}}},
		"annealing": {smooth, backprop.Training{Seed: 3, Optimizer: backprop.Annealing{Moves: 10}}},
		"online": {[]backprop.Layer{backprop.Dense{Units: 20, Activation: backprop.Tanh{}}, smooth[1]},
			backprop.Training{BatchSize: 1}},
		"outside": {[]backprop.Layer{&gained{Layer: smooth[0], Gain: 2}, smooth[1]},
			backprop.Training{Optimizer: &jitter{Size: 1}}},
	}
}

// jitter is an outside optimizer with state and randomness.
type jitter struct{ Size int }

func (j *jitter) Start(o *backprop.Objective) (backprop.Step, error) {
	count := o.State(j.Size)
	return func(w []float64) (backprop.Stop, error) {
		count[0]++
		w[o.Rand().IntN(len(w))] += 0.01 / count[0]
		return backprop.StopNone, nil
	}, nil
}

func (c resumeCase) settings(epochs int) backprop.Training {
	c.training.Epochs = epochs
	return c.training
}

func (c resumeCase) start(t *testing.T, settings backprop.Training) *backprop.Trainer {
	t.Helper()
	trainer, err := backprop.NewTrainer(newNet(t, 2, c.layers...), settings)
	if err != nil {
		t.Fatal(err)
	}
	return trainer
}

func trainOnWave(t *testing.T, trainer *backprop.Trainer) backprop.Result {
	t.Helper()
	x, y := noisyWave(60, 1)
	result, err := trainer.Train(context.Background(), x, y)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// secondProcess runs one test of this binary again, with a path in the named variable.
func secondProcess(t *testing.T, variable, path string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+path)
	return cmd
}

func TestCheckpointResumesInANewProcess(t *testing.T) {
	if testing.Short() {
		t.Skip("starts the test binary again, which an emulator cannot")
	}
	const variable = "BACKPROP_TEST_RESUME"
	if dir := os.Getenv(variable); dir != "" {
		for name, c := range resumeCases() {
			path := filepath.Join(dir, name)
			trainer, err := backprop.LoadTrainer(bytes.NewReader(contentsOf(t, path)), c.settings(50), gained{})
			if err != nil {
				t.Fatal(name, err)
			}
			history := trainOnWave(t, trainer).History
			if err := backprop.SaveFile(path, trainer); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path+".history", fmt.Append(nil, history), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return
	}
	dir := t.TempDir()
	for name, c := range resumeCases() {
		trainer := c.start(t, c.settings(50))
		trainOnWave(t, trainer)
		if err := backprop.SaveFile(filepath.Join(dir, name), trainer); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := secondProcess(t, variable, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, c := range resumeCases() {
		whole := c.start(t, c.settings(100))
		result := trainOnWave(t, whole)
		if result.Epochs != 100 {
			t.Fatalf("%s ended early, which shows nothing: %v", name, result)
		}
		path := filepath.Join(dir, name)
		if !bytes.Equal(contentsOf(t, path), SavedBytes(t, whole)) {
			t.Errorf("%s: 50 epochs and 50 more leave another checkpoint than 100", name)
		}
		if got, want := string(contentsOf(t, path+".history")), fmt.Sprint(result.History[50:]); got != want {
			t.Errorf("%s: the history after resuming is\n%s, want\n%s", name, got, want)
		}
	}
}

func TestCheckpointFromProgress(t *testing.T) {
	for name, c := range resumeCases() {
		var whole *backprop.Trainer
		checkpoints := map[int][]byte{}
		settings := c.settings(30)
		settings.Progress = func(e backprop.Epoch) { checkpoints[e.Number] = SavedBytes(t, whole) }
		whole = c.start(t, settings)
		want := trainOnWave(t, whole)
		if !bytes.Equal(checkpoints[30], SavedBytes(t, whole)) {
			t.Errorf("%s: the checkpoint from the last Progress differs from the one after Train", name)
		}
		if name == "lm-validation" && want.BestEpoch >= 22 {
			t.Fatalf("the best epoch is %d, so no checkpoint here tells best from latest", want.BestEpoch)
		}
		for _, done := range []int{1, 8, 22, 29} {
			resumed, err := backprop.LoadTrainer(bytes.NewReader(checkpoints[done]), c.settings(30-done), gained{})
			if err != nil || resumed.Epochs() != done {
				t.Fatalf("%s: loaded %d epochs of %d: %v", name, resumed.Epochs(), done, err)
			}
			if !bytes.Equal(SavedBytes(t, resumed), checkpoints[done]) {
				t.Errorf("%s: loading and saving changes the checkpoint of epoch %d", name, done)
			}
			got := trainOnWave(t, resumed)
			if !bytes.Equal(SavedBytes(t, resumed), checkpoints[30]) ||
				!reflect.DeepEqual(got.History, want.History[done:]) ||
				got.BestEpoch != want.BestEpoch || got.Loss != want.Loss ||
				got.ValidationLoss != want.ValidationLoss {
				t.Errorf("%s, resumed after epoch %d: %v, want %v", name, done, got, want)
			}
		}
	}
}

// Before any training, and once the caller has set other weights, there are no best weights to keep.
func TestCheckpointWithoutBestWeights(t *testing.T) {
	c := resumeCases()["validation"]
	trainer := c.start(t, c.settings(5))
	for seed := range uint64(2) {
		trainer.Network().Init(seed)
		resumed, err := backprop.LoadTrainer(bytes.NewReader(SavedBytes(t, trainer)), c.settings(5))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := trainOnWave(t, resumed), trainOnWave(t, trainer); !reflect.DeepEqual(got, want) {
			t.Errorf("round %d: %v, want %v", seed, got, want)
		}
	}
}

// Bayesian training's decay is part of the gradient that MinGradient looks at before the first step.
func TestCheckpointKeepsBayesianDecay(t *testing.T) {
	c := resumeCases()["lm-bayesian"]
	c.training.MinGradient = 1e-4
	trainer := c.start(t, c.settings(1000))
	if result := trainOnWave(t, trainer); result.Stop != backprop.StopGradient {
		t.Fatal(result)
	}
	resumed, err := backprop.LoadTrainer(bytes.NewReader(SavedBytes(t, trainer)), c.settings(1000))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := trainOnWave(t, resumed), trainOnWave(t, trainer); !reflect.DeepEqual(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestCheckpointRefusals(t *testing.T) {
	c := resumeCases()["validation"]
	trainer := c.start(t, c.settings(2))
	trainOnWave(t, trainer)
	file := SavedBytes(t, trainer)
	load := func(file []byte, settings backprop.Training) error {
		_, err := backprop.LoadTrainer(bytes.NewReader(file), settings)
		return err
	}
	WantError(t, load(file, backprop.Training{Optimizer: backprop.SGD{}}), `"backprop.Adam", but Training has "backprop.SGD"`)
	WantError(t, load(file, backprop.Training{Epochs: -1}), "Epochs is -1")
	WantError(t, load(SavedBytes(t, trainer.Network()), c.training), "use LoadNetwork")
	WantError(t, loadFailure(file), "use LoadTrainer")
	WantError(t, load(reworded(t, file, `"Epochs":2`, `"Epochs":-2`), c.training), "impossible")
	WantError(t, load(reworded(t, file, `"Inputs":2`, `"Inputs":3`), c.training), "layers need")
	WantError(t, load(reworded(t, file, `,"State":{"block":6}`, ``), c.training), "latest weights")
	WantError(t, new(backprop.Trainer).Save(new(bytes.Buffer)), "nil or empty")
	WantError(t, backprop.SaveFile(filepath.Join(t.TempDir(), "x"), (*backprop.Trainer)(nil)), "nil or empty")

	sized := SavedBytes(t, c.start(t, backprop.Training{Optimizer: &jitter{Size: 2}}))
	for _, size := range []int{1, 3} {
		WantError(t, load(sized, backprop.Training{Optimizer: &jitter{Size: size}}), "another size")
	}
}

func TestLoadedNetworkGoesOnLearning(t *testing.T) {
	c := resumeCases()["dropout"]
	trainer := c.start(t, c.settings(3))
	before := trainOnWave(t, trainer)
	loaded, err := backprop.LoadNetwork(bytes.NewReader(SavedBytes(t, trainer.Network())))
	if err != nil {
		t.Fatal(err)
	}
	x, y := noisyWave(60, 1)
	for _, n := range []*backprop.Network{trainer.Network(), loaded} {
		if after, err := n.Train(t.Context(), x, y, c.settings(100)); err != nil || after.Loss > before.Loss/2 {
			t.Errorf("from %v to %v: %v", before, after, err)
		}
	}
	if !bytes.Equal(SavedBytes(t, loaded), SavedBytes(t, trainer.Network())) {
		t.Error("the loaded network learnt otherwise than the original")
	}
}
