package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func request(t *testing.T, method, body string) *httptest.ResponseRecorder {
	t.Helper()
	handler, err := newHandler()
	if err != nil {
		t.Fatal(err)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(method, "/predict", strings.NewReader(body)))
	return response
}

func TestTypicalFlowersGetTheirSpecies(t *testing.T) {
	for species, body := range map[string]string{
		"setosa":     `{"sepal_length": 5.0, "sepal_width": 3.4, "petal_length": 1.5, "petal_width": 0.2}`,
		"versicolor": `{"sepal_length": 5.9, "sepal_width": 2.8, "petal_length": 4.3, "petal_width": 1.3}` + "\n",
		"virginica":  `{"sepal_width": null, "petal_length": 6.0, "petal_width": 2.3}`,
	} {
		var got answer
		response := request(t, http.MethodPost, body)
		if err := json.Unmarshal(response.Body.Bytes(), &got); err != nil ||
			got.Species != species || got.Probability < 0.7 {
			t.Errorf("%s got %d %s", species, response.Code, response.Body)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	for body, status := range map[string]int{
		``:                                      http.StatusBadRequest,
		`{}`:                                    http.StatusBadRequest,
		`{"petal_lenght": 1}`:                   http.StatusBadRequest,
		`{"petal_length": "long"}`:              http.StatusBadRequest,
		`{"petal_length": 1e999}`:               http.StatusBadRequest,
		`{"petal_length": 1}{"petal_width": 1}`: http.StatusBadRequest,
		strings.Repeat(" ", maxBodyBytes) + `{"petal_length": 1}`: http.StatusRequestEntityTooLarge,
	} {
		if response := request(t, http.MethodPost, body); response.Code != status {
			t.Errorf("%.40q got %d %s, want %d", body, response.Code, response.Body, status)
		}
	}
	if response := request(t, http.MethodGet, ""); response.Code != http.StatusMethodNotAllowed {
		t.Errorf("GET got %d", response.Code)
	}
}
