package backprop

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"

	. "github.com/backprop/backprop/internal/testutil"
)

// sklearnScores is the output of testdata/scores.py. A nil score is missing.
type sklearnScores struct {
	Regression map[string]struct {
		Actual, Predicted [][]float64
		Scores            [][]*float64
	}
	Classification map[string]struct {
		Actual        []int
		Probabilities [][]float64
		Overall       []*float64
		Scores        [][]*float64
		Confusion     [][]int
		ROC           [][][3]float64
	}
	Unscaled [][]float64
	Scaled   [][][]float64
}

func readSklearnScores(t *testing.T) (cases sklearnScores) {
	t.Helper()
	data, err := os.ReadFile("testdata/scores.json")
	if err == nil {
		err = json.Unmarshal(data, &cases)
	}
	if err != nil || len(cases.Regression) == 0 || len(cases.Classification) == 0 {
		t.Fatal("no cases: ", err)
	}
	return cases
}

func stackedRows(rows [][]float64) *mat.Dense {
	return mat.NewDense(len(rows), len(rows[0]), slices.Concat(rows...))
}

func checkScoreList(t *testing.T, name string, want []*float64, got ...float64) {
	t.Helper()
	for i, v := range got {
		if want[i] == nil {
			if !math.IsNaN(v) {
				t.Errorf("%s: score %d is %v, want it missing", name, i, v)
			}
		} else if !(math.Abs(v-*want[i]) <= 1e-12*math.Abs(*want[i])) {
			t.Errorf("%s: score %d is %v, want %v", name, i, v, *want[i])
		}
	}
}

func TestScalersAgreeWithSklearn(t *testing.T) {
	cases := readSklearnScores(t)
	x := stackedRows(cases.Unscaled)
	for i, scaler := range []Scaler{ZScoreScaler{}, MinMaxScaler{Min: -1, Max: 1}, RobustScaler{}} {
		s, _ := FitScaling(x, scaler)
		if z, err := s.Apply(x); err != nil || !mat.EqualApprox(z, stackedRows(cases.Scaled[i]), 1e-13) {
			t.Errorf("%T: got %v, %v", scaler, z, err)
		}
	}
}

func TestRegressionScoresAgreeWithSklearn(t *testing.T) {
	for name, c := range readSklearnScores(t).Regression {
		all, err := ScoreRegression(stackedRows(c.Actual), stackedRows(c.Predicted))
		if err != nil || all.Rows != len(c.Actual) || len(all.Outputs) != len(c.Actual[0]) {
			t.Fatal(name, all, err)
		}
		for i, s := range append([]Scores{all}, all.Outputs...) {
			if name == "zero target" { // scikit-learn divides by 2⁻⁵², and gives 7.5e14
				c.Scores[i][3] = nil
			}
			checkScoreList(t, name+" "+s.Name, c.Scores[i], s.MSE, s.RMSE, s.MAE, s.MAPE, s.R2)
		}
	}
}

func TestRegressionScoresInAnyUnits(t *testing.T) {
	for unit, mse := range map[float64]float64{1e300: math.Inf(1), 1e-300: 0} {
		s, err := ScoreRegression(oneColumn(2*unit, 10*unit), oneColumn(3*unit, 3*unit))
		if err != nil || s.MSE != mse {
			t.Errorf("unit %v: got %v, %v", unit, s, err)
		}
		// The errors are 1 and 7, and the deviation is 4.
		want := []*float64{new(5 * unit), new(4 * unit), new(0.6), new(1 - 25.0/16)}
		checkScoreList(t, fmt.Sprint(unit), want, s.RMSE, s.MAE, s.MAPE, s.R2)
	}
}

func TestR2OfConstantWithInexactMean(t *testing.T) {
	if s, err := ScoreRegression(oneColumn(0.1, 0.1, 0.1), oneColumn(0.1, 0.2, 0.1)); err != nil || s.R2 != 0 {
		t.Errorf("got %v, %v; want 0", s.R2, err)
	}
}

func TestClassificationScoresAgreeWithSklearn(t *testing.T) {
	for name, c := range readSklearnScores(t).Classification {
		p, classes := stackedRows(c.Probabilities), rowset.All(max(2, len(c.Probabilities[0])))
		s, err := ScoreProbabilities(c.Actual, p, classes)
		if err != nil || !reflect.DeepEqual(s.Confusion, c.Confusion) || !mat.Equal(p, stackedRows(c.Probabilities)) {
			t.Fatal(name, s, err)
		}
		checkScoreList(t, name, c.Overall, s.Accuracy, s.LogLoss, s.Brier)
		for i, class := range append([]ClassScores{s.Macro, s.Weighted}, s.Classes...) {
			checkScoreList(t, name+" "+class.Name, c.Scores[i],
				class.Precision, class.Recall, class.F1, class.AUC, class.AveragePrecision)
		}
		for i, class := range s.Classes {
			if want := rocCorners(c.ROC[i]); !slices.Equal(class.ROC, want) {
				t.Errorf("%s %d: got ROC %v, want %v", name, i, class.ROC, want)
			}
		}

		predicted, _ := FromOneHot(p, classes)
		s, err = ScoreLabels(c.Actual, predicted, classes...)
		if err != nil || !reflect.DeepEqual(s.Confusion, c.Confusion) {
			t.Fatal(name, s, err)
		}
		checkScoreList(t, name, []*float64{c.Overall[0], nil, c.Scores[0][2], nil},
			s.Accuracy, s.LogLoss, s.Macro.F1, s.Macro.AUC)
	}
}

// rocCorners starts a curve at the origin and drops the points that lie in line
// with their neighbours.
func rocCorners(points [][3]float64) (corners []ROCPoint) {
	if len(points) == 0 {
		return nil
	}
	points = append([][3]float64{{math.Inf(1), 0, 0}}, points...)
	for i, b := range points {
		if i > 0 && i < len(points)-1 {
			if a, c := points[i-1], points[i+1]; math.Abs((b[1]-a[1])*(c[2]-b[2])-(b[2]-a[2])*(c[1]-b[1])) < 1e-12 {
				continue
			}
		}
		corners = append(corners, ROCPoint{b[0], b[1], b[2]})
	}
	return corners
}

func TestAUCCountsPairs(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, draw := range []func() float64{
		rng.Float64,
		func() float64 { return float64(rng.IntN(11)) / 10 },
		func() float64 { return math.Exp(-800 * rng.Float64()) },
		func() float64 { return math.Copysign(0, rng.NormFloat64()) },
		func() float64 { return 0.5 + float64(rng.IntN(1000))*stats.Epsilon },
	} {
		actual, p := make([]int, 2500), make([]float64, 2500)
		for i := range p {
			actual[i], p[i] = rng.IntN(2), draw()
		}
		var wins, pairs float64
		for i := range p {
			for j := range p {
				if actual[i] > actual[j] {
					pairs++
					if p[i] > p[j] {
						wins++
					} else if p[i] == p[j] {
						wins += 0.5
					}
				}
			}
		}
		if s, err := ScoreProbabilities(actual, oneColumn(p...), []int{0, 1}); err != nil || s.Macro.AUC != wins/pairs {
			t.Errorf("got AUC %v, %v; want %v", s.Macro.AUC, err, wins/pairs)
		}
	}
}

func TestCalibrationBinsKeepTiesTogether(t *testing.T) {
	actual := []int{0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1}
	p := append(slices.Repeat([]float64{0.125}, 16), 0.25, 0.5, 0.5+0.125, 1-0.125)
	got := Must(ScoreProbabilities(actual, oneColumn(p...), []int{0, 1})).Classes[1].Calibration
	want := []CalibrationBin{
		{Rows: 16, Predicted: 0.125, Actual: 0.125},
		{Rows: 2, Predicted: 0.375, Actual: 0.5},
		{Rows: 2, Predicted: 0.75, Actual: 1},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestScoresOfUnevenClassesLeadWithTheRareOne(t *testing.T) {
	good := slices.Repeat([]string{"good"}, 20)
	got := Must(ScoreLabels(append([]string{"bad"}, good[1:]...), good)).String()
	want := `"bad", 5% of the rows: recall 0.0000, precision 0.0000, average precision -
accuracy 0.9500 (always "good": 0.9500)`
	if !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestScoresPrintOddCases(t *testing.T) {
	one, _ := ScoreRegression(oneColumn(0), oneColumn(1), "a\nb")
	poor, _ := ScoreRegression(oneColumn(1, 3), oneColumn(1e6, 1e6))
	wide, _ := ScoreLabels(rowset.All(21), rowset.All(21))
	for want, got := range map[string]fmt.Stringer{
		`"a\nb"     1    1     1    1     -   -`: one.Outputs[0],
		"-1e+12":                                 poor,
		"accuracy 0.0000":                        ClassificationScores{},
		"log-loss -":                             wide,
	} {
		if !strings.Contains(got.String(), want) {
			t.Errorf("no %q in\n%v", want, got)
		}
	}
	if strings.Contains(wide.String(), "predicted") {
		t.Error("a confusion matrix of 21 classes was printed")
	}
}

func TestScoreRefusals(t *testing.T) {
	y, nan, two := oneColumn(0, 1), math.NaN(), []int{0, 1}
	many := rowset.All(maxScoredClasses + 1)
	WantErrors(t, map[string]error{
		"actual is nil":             ErrorOf(ScoreRegression(nil, y)),
		"predicted has NaN":         ErrorOf(ScoreRegression(y, oneColumn(1, nan))),
		"2×1, but predicted is 1×2": ErrorOf(ScoreRegression(y, y.T())),
		"2 names for 1":             ErrorOf(ScoreRegression(y, y, "a", "b")),
		"column 0 differ":           ErrorOf(ScoreRegression(oneColumn(1e308), oneColumn(-1e308))),
		"change their units":        ErrorOf(ScoreRegression(oneColumn(1e308, -1e308), y)),
		"0 actual labels":           ErrorOf(ScoreLabels[int](nil, nil)),
		"and 1 predicted":           ErrorOf(ScoreLabels(two, two[:1])),
		"is NaN":                    ErrorOf(ScoreLabels([]float64{1}, []float64{nan})),
		"4097 classes":              ErrorOf(ScoreLabels(many, many)),
		"use ScoreRegression":       ErrorOf(ScoreProbabilities(many, mat.NewDense(len(many), 1, nil), two)),
		"are 0 classes":             ErrorOf(ScoreProbabilities(two, y, nil)),
		"1 actual labels for 2":     ErrorOf(ScoreProbabilities(two[:1], y, two)),
		"listed twice":              ErrorOf(ScoreProbabilities(two, y, []int{1, 1})),
		"row 1 does not":            ErrorOf(ScoreProbabilities(two, oneColumn(0, 1.5), two)),
		"row 0 does not":            ErrorOf(ScoreProbabilities(two[:1], oneColumn(0.9, 0.9).T(), two)),
	})
}

func TestLabelsThatAreAllUnknownAreRefused(t *testing.T) {
	classes, dotted := []string{"<=50K", ">50K"}, []string{"<=50K.", ">50K."}
	for _, err := range []error{
		ErrorOf(ScoreProbabilities(dotted, oneColumn(0.1, 0.9), classes)),
		ErrorOf(ScoreLabels(dotted[:1], classes[:1], classes...)),
		ErrorOf(ScoreLabels(dotted, classes)),
		ErrorOf(ScoreLabels(dotted, []string{"<=50K", "<=50K"})),
	} {
		WantError(t, err, `labels, "<=50K."`)
	}
	for _, s := range []ClassificationScores{ // merely wrong
		Must(ScoreLabels(classes[:1], classes[1:])),
		Must(ScoreLabels([]int{0, 1}, []int{2, 2}, 0, 1, 2)),
		Must(ScoreProbabilities([]string{">50K", "other"}, oneColumn(0.1, 0.9), classes)),
	} {
		checkWithin(t, "Accuracy", s.Accuracy, 0, 0)
	}
}

func BenchmarkScores(b *testing.B) {
	for _, rows := range []int{150, 1_000_000} {
		y, p := uniformMatrix(rows, 1, 1), uniformMatrix(rows, 1, 2)
		classes := []string{"no", "yes"}
		actual, _ := FromOneHot(y, classes)
		predicted, _ := FromOneHot(p, classes)
		for name, score := range map[string]func() error{
			"Regression":    func() error { return ErrorOf(ScoreRegression(y, p)) },
			"Labels":        func() error { return ErrorOf(ScoreLabels(actual, predicted)) },
			"Probabilities": func() error { return ErrorOf(ScoreProbabilities(actual, p, classes)) },
		} {
			b.Run(fmt.Sprintf("%s/%d", name, rows), func(b *testing.B) {
				for b.Loop() {
					if err := score(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestFindingsEncodeAsJSON(t *testing.T) {
	one := mat.NewDense(1, 1, []float64{2})
	classes := Must(ScoreProbabilities([]int{0, 1}, mat.NewDense(2, 1, []float64{0.25, 0.75}), []int{0, 1}))
	diverged := Candidate{Name: "a", Experiment: Experiment{Training: Training{Schedule: CosineSchedule(1)}}}
	diverged.Error = math.Inf(1)
	for want, finding := range map[string]any{
		`"R2":null,"RMSE":0,"Rows":1`:            Must(ScoreRegression(one, one)),
		`"LogLoss":null`:                         Must(ScoreLabels([]int{1}, []int{1})),
		`"Confusion":[[1,0],[0,1]]`:              &classes,
		`"Threshold":null,"TruePositiveRate":0}`: classes.Classes[1],
		`"Test":null,"Train":0.5`:                Diagnosis{Train: 0.5, Test: math.NaN()},
		`"Ratio":null`:                           Importance{Inputs: []InputImportance{{Ratio: math.Inf(1)}}},
		`"Value":null`:                           Novelty{Value: math.NaN()},
		`"Mean":[[2]]`:                           Response{Mean: one},
		`"Predicted":[[2]]`:                      CrossValidation{Predicted: one},
		`"Error":null`:                           Search{Best: diverged},
		`"Name":"a"`:                             diverged,
	} {
		if got := string(Must(json.Marshal(finding))); !strings.Contains(got, want) {
			t.Errorf("got %s, want it to hold %s", got, want)
		}
	}
}
