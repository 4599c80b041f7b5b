package app_test

import (
	"context"
	"fmt"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/testkit"
)

func ExampleSession_EstimateMLE() {
	session := app.Session{PrintDataset: func(string) {}, PrintNotes: func(...string) {}}
	session.Spec.States = 1
	response, err := session.EstimateMLE(context.Background(), testkit.Path("earthquakes.csv"), app.MLERequest{})
	fmt.Println(response.FailedChecks, err)
	// Output: false <nil>
}
