package main

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/backprop/backprop"
)

func TestTrainSaveAndPredict(t *testing.T) {
	t.Chdir(t.TempDir())
	data := "x,y,size\n5,,\n"
	for i := range 40 {
		data += fmt.Sprintf("%d,%d,%s\n", i, 3*i, []string{"small", "large"}[i/20])
	}
	for name, text := range map[string]string{"data.csv": data, "new.csv": "x\n10\n400\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := func(line string, want ...string) string {
		t.Helper()
		var out, log strings.Builder
		all := fmt.Sprint(run(t.Context(), strings.Fields(line), &out, &log), &out, &log)
		for _, part := range want {
			if !strings.Contains(all, part) {
				t.Errorf("%s: %q is not in\n%s", line, part, all)
			}
		}
		return out.String()
	}

	command("-regress y -ignore size -save y.bp -figures out data.csv", "1 row without a target", "On 8 test rows", "Saved in y.bp",
		"90% intervals for y", "shuffled in turn", "Diagnosis:\n32 training rows")
	predictions, err := backprop.ReadCSV(strings.NewReader(command("-load y.bp new.csv", "y,y low,y high", "row 1, column x: 400 is outside")))
	if err != nil {
		t.Fatal(err)
	}
	if y, err := predictions.Floats("y"); err != nil || math.Abs(y[0]-30) > 5 {
		t.Errorf("predicted %v, %v for x = 10", y, err)
	}
	command("-load y.bp -level 0.99 new.csv", "need 99 held-out rows")
	command("-classify size -ignore y -save size.bp -figures out data.csv", "On 8 test rows")
	for _, name := range []string{"predicted-1.png", "residuals-1.svg", "confusion.png", "roc.svg", "importance.svg", "response.svg"} {
		if _, err := os.Stat("out/" + name); err != nil {
			t.Error(err)
		}
	}
	command("-load size.bp new.csv", "size,P(large),P(small)", "\nsmall,")

	command("-load y.bp -figures out new.csv", "-figures draws the test rows")
	command("-font absent.ttf data.csv", "absent.ttf")
	command("data.csv", "give one of")
	command("-regress z data.csv", `no column "z"`)
	command("-load data.csv new.csv", "cannot load")
	command("-regress y -save ./data.csv data.csv", "would overwrite")
}
